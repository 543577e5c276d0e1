"""Finds the interpreter in a process, and reads its threads, modules and signal handlers."""

from __future__ import annotations

import functools
import re
import signal
from dataclasses import astuple, dataclass, field, replace

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from unhang.observe.memory import Memory, Unreadable
from unhang.observe.procfs import Mapping
from unhang.observe.python.heap import RawStack, Reading, Ref
from unhang.observe.python.layouts import LAYOUTS, ThreadLayout
from unhang.observe.python.remote import RemoteHeap

_BINARY = re.compile(r"/(?:lib)?python(?:(\d)(?:\.(\d+))?)?([a-z]*)(?:\.so[.\d]*)?( \(deleted\))?$")
_MOST_THREADS = 100_000
_SIGNALS = 65
_PROBE_MODULE = "_unhang_probe"
# The handler table has no symbol. It ends in a long run of real-time signals that share the default handler.
_DEFAULT_HANDLERS = re.compile(rb"(\0{8}(?!\0{6})[\0-\xff]{6}\0\0)\1{23}", re.DOTALL)


@dataclass(frozen=True)
class Runtime:
    """Where a process keeps its interpreter's state."""

    minor: int | None  # None for a build whose layout we do not know
    state: range = range(0)
    data: range = range(0)  # all of the binary's static data


def find_runtime(pid: int, maps: list[Mapping]) -> Runtime | None:
    """Return None if the process is not Python."""
    found = None
    for mapping in maps:
        if mapping.offset or not (name := _BINARY.search(mapping.path)):
            continue
        found = Runtime(None)
        path = f"/proc/{pid}/exe" if name[4] and "/libpython" not in mapping.path else f"/proc/{pid}/root{mapping.path}"
        if spans := _spans(_Binary(mapping.file, path)):
            state, data = (range(mapping.start + span.start, mapping.start + span.stop) for span in spans)
            known = name[1] == "3" and name[2] and not name[3] and int(name[2]) in LAYOUTS
            return Runtime(int(name[2]) if known else None, state, data)
    return found


@dataclass(frozen=True)
class _Binary:
    identity: str
    path: str = field(compare=False)  # differs for each process that maps the file


@functools.lru_cache(maxsize=32)
def _spans(binary: _Binary) -> tuple[range, range] | None:
    try:
        with open(binary.path, "rb") as file:
            elf = ELFFile(file)
            section = elf.get_section_by_name(".PyRuntime")
            if section is None or elf.elfclass != 64 or not elf.little_endian:
                return None
            loads = [segment for segment in elf.iter_segments() if segment["p_type"] == "PT_LOAD"]
            base, start = loads[0]["p_vaddr"], section["sh_addr"]
            data = next(load for load in loads if 0 <= start - load["p_vaddr"] < load["p_memsz"])
            return (
                range(start - base, start - base + section["sh_size"]),
                range(data["p_vaddr"] - base, data["p_vaddr"] - base + data["p_memsz"]),
            )
    except (OSError, ELFError, StopIteration):
        return None


def read_interpreter(memory: Memory, runtime: Runtime) -> Reading | None:
    if runtime.minor is None or not memory.is_open:
        return None
    heap = RemoteHeap(memory, LAYOUTS[runtime.minor])
    try:
        offsets = _offsets(memory, runtime, heap.layout.threads)
        interpreter = memory.word(runtime.state.start + offsets.interpreters + 8)  # the main one follows the newest
        sys = Ref(heap, memory.word(interpreter + offsets.sysdict))
        if not sys.is_a("dict"):
            return None
        return Reading(
            heap=heap,
            stacks=_stacks(heap, offsets, memory.word(interpreter + offsets.threads)),
            version=(sys["version"].text or f"3.{runtime.minor}").split()[0],
            modules=sys["modules"].address,
            finalizing=memory.word(runtime.state.start + offsets.finalizing) != 0,
            handlers=_handlers(heap, runtime),
        )
    except Unreadable:
        return None


def _offsets(memory: Memory, runtime: Runtime, layout: ThreadLayout) -> ThreadLayout:
    if memory.read(runtime.state.start, 8) != b"xdebugpy":
        return layout
    if memory.word(runtime.state.start + 16):  # free-threaded
        raise Unreadable
    return ThreadLayout(*(memory.word(runtime.state.start + place) for place in astuple(layout)[:-1]))


def _stacks(heap: RemoteHeap, offsets: ThreadLayout, state: int) -> list[RawStack]:
    memory, stacks = heap.memory, []
    for _ in range(_MOST_THREADS):
        if not state:
            break
        stack = RawStack(memory.word(state + offsets.thread_id), ())
        try:
            frame = memory.word(state + offsets.frame)
            if offsets.cframe is not None:
                frame = memory.word(frame + offsets.cframe)
            stack = replace(stack, frames=list(heap.stack(frame)))
        except Unreadable:
            pass  # the thread is running, and its frames moved under us
        stacks.append(stack)
        state = memory.word(state + 8)
    return stacks


def _handlers(heap: RemoteHeap, runtime: Runtime) -> tuple[int, ...] | None:
    """Find the signals with a Python handler. The kernel cannot tell the job's SIGINT handler from Python's."""
    span = runtime.state if heap.layout.minor >= 12 else runtime.data
    data = heap.memory.read(span.start, len(span))
    for run in _DEFAULT_HANDLERS.finditer(data):
        start = span.start + (run.start() + 7 & ~7)  # a short pointer lets the match begin a few zero bytes early
        default = heap.memory.word(start + 8)
        if heap.number(default) != 0:
            continue
        # Signals 32 and 33 belong to libc, and have None. The run starts at 34 unless the job handles that one.
        table = heap.memory.words(start - 34 * 16, 2 * _SIGNALS)[1::2]
        if table[0] or table[signal.SIGKILL] != default or not all(heap.types(entry) for entry in table[1:]):
            continue
        return tuple(number for number, entry in enumerate(table) if _is_the_jobs_own(Ref(heap, entry)))
    return None


def _is_the_jobs_own(handler: Ref) -> bool:
    if not handler or handler.is_a("int") or handler["__self__.__name__"].text == "_signal":
        return False
    return handler["__globals__.__name__"].text != _PROBE_MODULE
