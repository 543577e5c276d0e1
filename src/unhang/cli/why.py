from __future__ import annotations
import sys, time
from unhang.cli import target
from unhang.diagnose import diagnose
from unhang.model.report import encode
from unhang.observe.observer import *
from unhang.render.terminal import for_stream


def why(pid, duration, native, json, report):
    p = target.job_of(pid)
    o = ProcObserver(Scope(p.pid), native=native)
    s = []
    for i in range(4):
        s.append(o.sample())
        time.sleep(0.4)
    r = diagnose(snapshot_of(p.pid, s)).report
    sys.stdout.buffer.write(encode(r) if json else for_stream(r, sys.stdout))
    return {"working": 0, "unknown": 2}.get(r.verdict, 1)
