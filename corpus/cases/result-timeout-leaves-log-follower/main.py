import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, TimeoutError
from pathlib import Path


def await_marker(log, marker):
    with subprocess.Popen(["tail", "-n", "+1", "-f", log], stdout=subprocess.PIPE, text=True) as follower:
        for line in follower.stdout:
            if marker in line:
                follower.terminate()
                return line


def main():
    Path("service.log").write_text("starting\nbind failed: address in use\n")
    executor = ThreadPoolExecutor(2)
    ready = executor.submit(await_marker, "service.log", "listening")
    print("log size", executor.submit(Path("service.log").stat).result().st_size)
    try:
        print(ready.result(timeout=0.5))
    except TimeoutError:
        print("the service did not come up", file=sys.stderr)
        executor.shutdown(wait=False, cancel_futures=True)
        return 3
    return 0


sys.exit(main())
