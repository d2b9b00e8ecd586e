#!/usr/bin/env python3
"""Measures how gilnun scales with episodes and with jobs, on Linux. docs/reference/performance.md gives the method."""

import argparse
import json
import re
import subprocess
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from stage import Handler, Stage

TASKS = 300
ELEMENTS = 150


class Model(Handler):
    """Follows the first link until its last step, without looking at the picture, which would take the browsers' CPU."""

    steps = 1
    seconds = 0.0

    def do_POST(self) -> None:
        step = int(re.findall(rb"This is step (\d+)", self.rfile.read(int(self.headers["Content-Length"])))[0])
        action = {"action": "answer", "text": "끝"} if step == self.steps else {"action": "click", "ref": 1}
        time.sleep(self.seconds)
        self.send("application/json", json.dumps({"choices": [{"message": {"content": json.dumps(action)}}]}))


@dataclass
class Measured:
    seconds: float
    own_mb: float
    all_mb: float
    report_seconds: float


def megabytes(process: int | str, file: str, field: str) -> float:
    try:
        return int(re.findall(rf"^{field}:\s*(\d+)", Path(f"/proc/{process}/{file}").read_text(), re.MULTILINE)[0]) / 1000
    except (OSError, IndexError):
        return 0


def family_mb(root: int) -> float:
    """The proportional set size of a process and all below it, so that shared pages count once."""
    children = defaultdict(list)
    for line in subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True).splitlines():
        process, parent = line.split()
        children[parent].append(process)
    family = [str(root)]
    for process in family:
        family += children[process]
    return sum(megabytes(process, "smaps_rollup", "Pss") for process in family)


def measure(binary: str, stage: Stage, episodes: int, jobs: int) -> Measured:
    task = {"instruction": "첫 단추를 눌러 줘", "start_url": f"{stage.url}/navigate/{ELEMENTS}", "check": {"on": "answer", "contains": "끝"}}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tasks.json").write_text(json.dumps([{"task_id": n, **task} for n in range(min(episodes, TASKS))]))
        command = [binary, "run", f"{folder}/tasks.json", "--out", f"{folder}/run", "--model", "compat/stand-in", "--base-url", stage.url,
                   "--jobs", str(jobs), "--repeat", str(max(1, episodes // TASKS)), "--named-hosts-only", "--no-config"]
        began, own, family, sampled = time.monotonic(), 0.0, 0.0, 0.0
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            own = max(own, megabytes(process.pid, "status", "VmHWM"))
            if time.monotonic() - sampled > 10:
                family, sampled = max(family, family_mb(process.pid)), time.monotonic()
            time.sleep(0.05)
        ended = time.monotonic()
        report = json.loads(subprocess.check_output([binary, "report", f"{folder}/run", "--json"]))[0]
        if report["successes"] != episodes:
            raise SystemExit(f"only {report['successes']} of {episodes} episodes ended well")
        return Measured(ended - began, own, family, time.monotonic() - ended)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="a release build of gilnun")
    parser.add_argument("--episodes", type=int, nargs="*", default=[300, 3000], help="up to 300, or multiples of it")
    parser.add_argument("--jobs", type=int, nargs="*", default=[1, 4, 16])
    args, stage = parser.parse_args(), Stage()
    stage.RequestHandlerClass = Model

    print("| Episodes | ms an episode | gilnun, MB | With its browsers, MB | `report`, s |\n|--:|--:|--:|--:|--:|")
    for episodes in args.episodes:
        run = measure(args.binary, stage, episodes, jobs=2)
        print(f"| {episodes} | {1000 * run.seconds / episodes:.0f} | {run.own_mb:.0f} | {run.all_mb:.0f} | {run.report_seconds:.2f} |", flush=True)

    Model.steps, Model.seconds = 5, 3.0
    print("\n| Jobs | Episodes an hour | MB a job |\n|--:|--:|--:|")
    for jobs in args.jobs:
        run = measure(args.binary, stage, 3 * jobs, jobs)
        print(f"| {jobs} | {3600 * 3 * jobs / run.seconds:.0f} | {run.all_mb / jobs:.0f} |", flush=True)


if __name__ == "__main__":
    main()
