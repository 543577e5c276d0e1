"""A training job whose rank 2 has the fault that the first argument names."""

import atexit
import os
import queue
import signal
import sys
import threading
import time

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, Dataset


class Samples(Dataset):
    def __init__(self):
        self.guard = threading.Lock()

    def refresh(self, begun, loaded):
        with self.guard:
            begun.set()
            loaded.wait()

    def __len__(self):
        return 6

    def __getitem__(self, index):
        with self.guard:  # line: sample
            return torch.full((4,), float(index))


def batches_of(fault):
    samples, begun, loaded = Samples(), threading.Event(), threading.Event()
    if fault == "loader":
        threading.Thread(target=samples.refresh, args=(begun, loaded)).start()
        begun.wait()
    batches = iter(DataLoader(samples, batch_size=2, num_workers=int(fault == "loader")))
    loaded.set()
    return batches


def upload(metrics):
    for _ in iter(metrics.get, None):
        pass


def evaluate(seconds):
    until, weights = time.monotonic() + seconds, torch.rand(200, 200)
    for _batch in range(10**9):
        weights = (weights @ weights).tanh()
        if time.monotonic() > until:
            break


def train(fault, model, metrics):
    for step, batch in enumerate(batches_of(fault)):  # line: load
        if fault == "skip" and step == 2:
            continue
        if fault in ("raise", "raise-barrier") and step == 1:
            raise ValueError("the loss is not a number")  # line: raise
        if fault == "stop" and step == 2:
            os.kill(os.getpid(), signal.SIGSTOP)  # line: stop
        if fault == "slow" and step == 1:
            evaluate(30)
        loss = model(batch).sum()
        loss.backward()  # line: backward
        dist.all_reduce(loss.detach())  # line: reduce
        metrics.put(step)


def main():
    torch.set_num_threads(1)
    rank = int(os.environ.get("RANK") or os.environ["SLURM_PROCID"])
    dist.init_process_group("gloo", rank=rank, world_size=4)
    fault = sys.argv[1] if rank == 2 else ""
    model = torch.nn.Linear(4, 1)
    if "ddp" in sys.argv:
        model = torch.nn.parallel.DistributedDataParallel(model)
    metrics = queue.Queue()
    threading.Thread(target=upload, args=(metrics,), name="uploader", daemon=sys.argv[1] != "raise").start()
    if fault == "raise-barrier":
        atexit.register(dist.barrier)
    print(f"rank {rank} is up", flush=True)
    train(fault, model, metrics)
    metrics.put(None)
    dist.barrier()  # line: barrier
    dist.destroy_process_group()
    print(f"rank {rank} is done", flush=True)


main()
