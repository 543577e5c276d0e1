import subprocess
import threading
import time
from pathlib import Path


def load_rows(stream):
    time.sleep(9)
    Path("rows.txt").write_text(str(sum(1 for _ in stream)))


exporter = subprocess.Popen(["seq", "200000"], stdout=subprocess.PIPE)
loader = threading.Thread(target=load_rows, args=(exporter.stdout,))
loader.start()
exporter.wait()
loader.join()
