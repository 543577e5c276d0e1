"""Runs many short healthy jobs under `unhang run` with every core loaded, and counts what goes wrong.

usage: python scripts/soak.py [JOBS] [SEED]
"""

import os
import random
import subprocess
import sys
import tempfile
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

UNHANG = str(Path(sys.executable).with_name("unhang"))
AT_ONCE = 6
PRELUDE = """
import asyncio, atexit, concurrent.futures as futures, multiprocessing
import os, queue, signal, subprocess, sys, threading, time
pause = float(sys.argv[1])
"""
# Each waits for about `pause` seconds in a way that some hang also does.
KINDS = {
    "quick": "pass",
    "computes": "until = time.monotonic() + pause\nwhile time.monotonic() < until: pass",
    "thread at exit": "threading.Thread(target=time.sleep, args=[pause]).start()",
    "slow atexit": "atexit.register(time.sleep, pause)",
    "timer fills a queue": "q = queue.Queue(); threading.Timer(pause, q.put, [1]).start(); q.get()",
    "alarm sets an event": """
        done = threading.Event()
        signal.signal(signal.SIGALRM, lambda *_: done.set())
        signal.setitimer(signal.ITIMER_REAL, pause + 0.3)
        done.wait()
        """,
    "contended lock": """
        lock = threading.Lock()
        def work():
            with lock:
                time.sleep(pause / 8)
        for _ in range(8): threading.Thread(target=work).start()
        """,
    "late sentinel": """
        q = queue.Queue()
        threading.Thread(target=lambda: list(iter(q.get, None))).start()
        threading.Thread(target=lambda: (time.sleep(pause), q.put(None)), daemon=True).start()
        """,
    "pipeline": "subprocess.run(f'sleep {pause} | sort | cat', shell=True, capture_output=True)",
    "killed child": """
        child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
        threading.Timer(pause, child.kill).start()
        child.wait()
        """,
    "fork pool": "with multiprocessing.get_context('fork').Pool(2) as pool: pool.map(time.sleep, [pause, 0, 0])",
    "spawn executor": """
        pool = futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        pool.submit(time.sleep, pause)
        """,
    "thread executor": "futures.ThreadPoolExecutor(2).submit(time.sleep, pause).result()",
    "asyncio": "asyncio.run(asyncio.to_thread(time.sleep, pause))",
}
ENDINGS = {"pass": 0, "sys.exit(0)": 0, "sys.exit(3)": 3, "raise SystemExit(77)": 77}


def one_job(folder: Path, number: int, seed: int) -> str:
    chance = random.Random(f"{seed}-{number}")
    kind, ending = chance.choice(list(KINDS)), chance.choice(list(ENDINGS))
    job = [sys.executable, "-c", f"{PRELUDE}{textwrap.dedent(KINDS[kind])}\n{ending}", f"{chance.uniform(0, 1.5):.2f}"]
    shell = chance.choice([[], ["sh", "-c", '"$@"; exit', "sh"]])
    command = [UNHANG, "run", "--grace", "3s", "--report", f"{folder}/report-{number}.json", "--", *shell, *job]
    environment = os.environ | {"TMPDIR": str(folder), "XDG_RUNTIME_DIR": "", "SOAK": str(folder)}
    done = subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120
    )
    if done.returncode != ENDINGS[ending]:
        return f"changed status: job {number} ({kind}) gave {done.returncode}\n{done.stderr}"
    return f"false alarm: job {number} ({kind})\n{done.stdout}{done.stderr}" if done.stdout or done.stderr else ""


def left_behind(folder: Path) -> list[str]:
    processes = psutil.process_iter(["environ", "cmdline", "status"])
    ours = (each for each in processes if (each.info["environ"] or {}).get("SOAK") == str(folder))
    return [*(f"process {each.info['cmdline']}" for each in ours), *(f"file {path.name}" for path in folder.iterdir())]


def main() -> int:
    count, seed = int((sys.argv[1:] or [1000])[0]), int((sys.argv[2:] or [0])[0])
    load = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(os.cpu_count() or 1)]
    began = time.monotonic()
    try:
        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(AT_ONCE) as pool:
            faults = list(filter(None, pool.map(lambda number: one_job(Path(scratch), number, seed), range(count))))
            faults += [f"left behind: {each}" for each in left_behind(Path(scratch))]
    finally:
        for process in load:
            process.kill()
            process.wait()
    print(*faults, sep="\n")
    tally = (
        f"{sum(fault.startswith(kind) for fault in faults)} {kind}"
        for kind in ("changed status", "false alarm", "left behind")
    )
    print(f"{count} jobs in {time.monotonic() - began:.0f} s: {', '.join(tally)}")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
