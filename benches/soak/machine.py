"""The soak test's own processes and disks. It touches no process that it has not started."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

IN_NAMESPACE = "GILNUN_SOAK_NAMESPACE"


def enter_mount_namespace() -> None:
    """Starts this script again where it can mount small disks, which no other process sees."""
    if IN_NAMESPACE not in os.environ:
        command = ["unshare", "--map-root-user", "--mount", sys.executable, *sys.argv]
        os.execvpe(command[0], command, os.environ | {IN_NAMESPACE: "1"})


@contextmanager
def memory_disk(folder: Path, options: str) -> Iterator[None]:
    folder.mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "soak", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def full_disk(folder: Path) -> Iterator[None]:
    """Leaves the memory disk at this folder no free block, and takes those that are freed meanwhile."""
    disk = os.statvfs(folder)
    resize(folder, (disk.f_blocks - disk.f_bfree) * disk.f_frsize + (32 << 20))
    is_over = threading.Event()

    def fill() -> None:
        with (folder / "filler").open("wb", buffering=0) as filler:
            while not is_over.wait(0.001):
                with suppress(OSError):
                    filler.write(bytes(1 << 20))

    filling = threading.Thread(target=fill)
    filling.start()
    try:
        yield
    finally:
        is_over.set()
        filling.join()
        (folder / "filler").unlink()
        resize(folder, disk.f_blocks * disk.f_frsize)


def resize(folder: Path, size: int) -> None:
    subprocess.run(["mount", "-o", f"remount,size={size}", "soak", folder], check=True)


class Program:
    """A command that can be started again. Its output goes to one log, and its peak memory is kept."""

    def __init__(self, command: list[str], log: Path, variables: dict[str, str]) -> None:
        self.command = command
        self.log = log
        self.variables = variables
        self.peak_mb = 0.0
        self.start()

    def start(self) -> None:
        with self.log.open("a") as log:
            print(f"--- started at {time.strftime('%T')}", file=log, flush=True)
            self.process = subprocess.Popen(self.command, env=os.environ | self.variables, stdout=log, stderr=log)

    def measure(self) -> None:
        with suppress(OSError):
            status = Path(f"/proc/{self.process.pid}/status").read_text()
            for kilobytes in re.findall(r"VmHWM:\s*(\d+)", status):
                self.peak_mb = max(self.peak_mb, int(kilobytes) * 1024 / 1e6)

    def end(self, how: signal.Signals = signal.SIGKILL) -> None:
        self.measure()
        self.process.send_signal(how)
        self.process.wait(timeout=120)

    def last_words(self) -> str:
        return " | ".join(self.log.read_text(errors="replace").splitlines()[-3:])


def family(root: int) -> dict[int, str]:
    """Returns a process and all below it, each with its command line."""
    children = defaultdict(list)
    command_lines = {}
    for line in subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], text=True).splitlines():
        process, parent, command_line = line.split(maxsplit=2)
        children[int(parent)].append(int(process))
        command_lines[int(process)] = command_line
    members = [root]
    for member in members:
        members += children[member]
    return {member: command_lines[member] for member in members if member in command_lines}


def send_signal(processes: list[int], which: signal.Signals) -> None:
    for process in processes:
        with suppress(ProcessLookupError):
            os.kill(process, which)


def stall(processes: list[int], seconds: float) -> None:
    send_signal(processes, signal.SIGSTOP)
    try:
        time.sleep(seconds)
    finally:
        send_signal(processes, signal.SIGCONT)
