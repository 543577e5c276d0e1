index.bin:
	head -c 2949120 /dev/zero | cat | $(PYTHON) throttle.py > index.part
	mv index.part $@
