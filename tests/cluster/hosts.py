"""Two hosts on one machine, each with its own name, addresses and pids, and a Slurm cluster of them."""

import os
import subprocess

import psutil
from harness import wait_until

ADDRESSES = {"head": "10.77.0.254", "node-a": "10.77.0.1", "node-b": "10.77.0.2"}
NODES = ("node-a", "node-b")

SLURM_CONF = """\
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MailProg=/bin/true
MessageTimeout=60
ReturnToService=2
NodeName=node-a,node-b CPUs=4
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def sh(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


class Hosts:
    def __init__(self, folder):
        assert os.environ.get("CLUSTER_TEST_IS_PRIVATE"), "this changes the network, so run it by `make cluster-test`"
        self.folder = folder
        self._processes, self._inits = [], {}
        (folder / "hosts").write_text("127.0.0.1 localhost\n" + "".join(f"{a} {n}\n" for n, a in ADDRESSES.items()))
        (folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        for name in ("hosts", "resolv.conf"):
            sh("mount", "--bind", folder / name, f"/etc/{name}")
        sh("hostname", "head")
        sh("ip", "link", "add", "switch", "type", "bridge")
        self._connect([], "switch", "head")
        for node in NODES:
            self._boot(node)

    def _boot(self, node):
        init = f"hostname {node}; echo; while :; do sleep 1000; done"
        holder = self._start(
            "unshare", "-nupf", "--mount-proc", "--kill-child", "bash", "-c", init, stdout=subprocess.PIPE
        )
        holder.stdout.readline()
        self._inits[node] = pid = psutil.Process(holder.pid).children()[0].pid
        sh("ip", "link", "add", node, "type", "veth", "peer", "name", "eth0", "netns", pid)
        sh("ip", "link", "set", node, "master", "switch", "up")
        self._connect(self.on(node), "eth0", node)

    @staticmethod
    def _connect(there, device, name):
        sh(*there, "ip", "address", "add", f"{ADDRESSES[name]}/24", "dev", device)
        for each in (device, "lo"):
            sh(*there, "ip", "link", "set", each, "up")

    def _start(self, *command, **options):
        self._processes.append(subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, **options))
        return self._processes[-1]

    def on(self, node):
        """The words that run a command on that host, in the current folder."""
        return ["nsenter", "--target", str(self._inits[node]), "--net", "--uts", "--pid", "--mount", "--wd=."]

    def remote_shell(self):
        """A stand-in for ssh, for mpirun."""
        path = self.folder / "rsh"
        cases = "".join(f'{node}) shift; exec {" ".join(self.on(node))} sh -c "$*";;\n' for node in NODES)
        path.write_text(f'#!/bin/sh\ncase "$1" in\n{cases}esac\n')
        path.chmod(0o755)
        return path

    def start_slurm(self):
        """Return the variable that its clients need."""
        folder = self.folder
        (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder))
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        files = {"key-file": "munge.key", "socket": "munge.socket", "pid-file": "munge.pid", "seed-file": "munge.seed"}
        variables = {"SLURM_CONF": str(folder / "slurm.conf")}
        quiet = {"env": os.environ | variables, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._start("munged", "--foreground", "--force", *(f"--{k}={folder / v}" for k, v in files.items()), **quiet)
        wait_until((folder / "munge.socket").exists, "munged")
        self._start("slurmctld", "-D", "-i", **quiet)
        for node in NODES:
            (folder / node).mkdir()
            self._start(*self.on(node), "slurmd", "-D", "-N", node, **quiet)

        def states():
            return subprocess.run(["sinfo", "-hNo%T"], env=quiet["env"], capture_output=True, text=True).stdout.split()

        wait_until(lambda: states() == ["idle"] * len(NODES), "Slurm's nodes")
        return variables

    def close(self):
        for process in reversed(self._processes):
            process.kill()
            process.wait()
