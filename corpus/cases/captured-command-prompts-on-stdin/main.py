import subprocess
import threading
import time
from pathlib import Path


def animate():
    while True:
        for frame in "|/-\\":
            Path("spinner").write_text(frame)
            time.sleep(0.5)


def publish(artifact, folder):
    subprocess.run(["cp", "-i", artifact, folder], capture_output=True, check=True)


def main():
    Path("site").mkdir()
    threading.Thread(target=animate, daemon=True).start()
    for version in ["1.0", "1.1"]:
        Path("index.html").write_text(f"<h1>Release {version}</h1>")
        publish("index.html", "site")
        print("published", version)


main()
