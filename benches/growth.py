#!/usr/bin/env python3
"""Measures each reader and command at its usual size and at ten times that, under a cap on memory.

docs/reference/performance.md gives the method.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from growth_cases import CASES, Case
from growth_rig import Rig

CAPPED = Path(__file__).with_name("capped.py")
GROWTH = 10
MB = 1 << 20


@dataclass
class Cost:
    cpu_seconds: float
    peak_mb: float
    disk_mb: float


def measure(rig: Rig, case: Case, size: int, cap_mb: int) -> Cost:
    """Raises CalledProcessError if gilnun fails, which it does when it passes the cap."""
    rig.begin_case(f"{case.name}-{size}")
    arguments = case.prepare(rig, size)
    command = rig.command(arguments)
    until = "first-line" if arguments[0] == "review" else "exit"
    capped = [sys.executable, "-I", "-S", str(CAPPED), str(cap_mb * MB), until, *command]
    environment = os.environ | {"GILNUN_CACHE": str(rig.scratch / "cache")}
    ended = subprocess.run(capped, check=True, capture_output=True, text=True, env=environment)
    code, cpu_seconds, peak = json.loads(ended.stdout)
    if code != 0 or peak > cap_mb * MB:
        raise subprocess.CalledProcessError(code, command, stderr=f"peak {peak // MB} MB\n{ended.stderr}")
    disk = sum(file.stat().st_size for file in rig.out.rglob("*") if file.is_file())
    shutil.rmtree(rig.scratch)
    return Cost(cpu_seconds, peak / MB, disk / MB)


def growth(small: float, large: float, decimals: int) -> str:
    return f"{small:,.{decimals}f} → {large:,.{decimals}f} ({large / small:.1f}x)" if small else ""


def table_row(rig: Rig, case: Case, cap_mb: int) -> str:
    small = measure(rig, case, case.usual_size, cap_mb)
    large = measure(rig, case, case.usual_size * GROWTH, cap_mb)
    cpu = growth(small.cpu_seconds, large.cpu_seconds, 2)
    memory = growth(small.peak_mb, large.peak_mb, 0)
    disk = growth(small.disk_mb, large.disk_mb, 1)
    return f"| {case.name} | {case.usual_size:,} {case.unit} | {cpu} | {memory} | {disk} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Cases: " + ", ".join(case.name for case in CASES))
    parser.add_argument("binary", help="a release build of gilnun")
    parser.add_argument("cases", nargs="*", default=["*"], help="names of cases, or patterns such as 'labels-*'")
    parser.add_argument("--cap", type=int, default=1024, help="the cap on gilnun's memory, in MB (default: 1024)")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    for pattern in args.cases:
        if not any(fnmatch(case.name, pattern) for case in CASES):
            parser.error(f"no case is named {pattern}; --help lists them")

    failed = []
    print("| Case | Usual size | CPU time (s) | Peak memory (MB) | Written (MB) |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(args.binary, Path(folder), args.seed)
        for case in CASES:
            if not any(fnmatch(case.name, pattern) for pattern in args.cases):
                continue
            try:
                print(table_row(rig, case, args.cap), flush=True)
            except subprocess.CalledProcessError as error:
                failed.append(case.name)
                print(f"{case.name}: {error}\n{error.stderr[-600:]}", file=sys.stderr)
    if failed:
        sys.exit(f"These cases failed, or needed over {args.cap} MB: {', '.join(failed)}")


if __name__ == "__main__":
    main()
