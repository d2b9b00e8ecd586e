"""Runs one command under a cap on memory, and prints its exit code, CPU seconds and peak bytes as JSON.

It is a process of its own, because a child's peak memory starts at its parent's, and a benchmark's parent is large.
Usage: capped.py BYTES exit|first-line COMMAND...
"""

import json
import os
import resource
import subprocess
import sys


def main() -> None:
    cap, until, *command = sys.argv[1:]
    resource.setrlimit(resource.RLIMIT_DATA, (int(cap), int(cap)))
    is_server = until == "first-line"
    output = subprocess.PIPE if is_server else subprocess.DEVNULL
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output)
    has_started = child.stdout is not None and bool(child.stdout.readline())
    if has_started:
        child.kill()
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = 0 if has_started else os.waitstatus_to_exitcode(status)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps([child.returncode, usage.ru_utime + usage.ru_stime, peak]))


if __name__ == "__main__":
    main()
