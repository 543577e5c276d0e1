site.tar: index.html
	tar -cf $@ $<

index.html:
	$(PYTHON) render.py && test -s $@
