"""Plays many episodes under seeded faults, and checks each against its true outcome. It runs on Linux.

docs/reference/performance.md gives the method.
"""

import argparse
import random
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import cases
from audit import Audit
from deployment import JOBS, Deployment
from faults import Faults
from machine import enter_mount_namespace, memory_disk
from servers import Servers

EPISODES_FOR_EACH_DECK = 750
MAX_SECONDS_WITHOUT_PROGRESS = 300


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 benches/soak", description=__doc__)
    parser.add_argument("binary", help="a release build of gilnun")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--episodes", type=int, default=3000, help="half are site tasks, and half are questions")
    parser.add_argument("--temporal", action="store_true", help="play them on two workers; needs `temporal` on PATH")
    parser.add_argument("--stalls", type=int, nargs="+", default=[7, 12, 31], metavar="SECONDS")
    parser.add_argument("--max-mb", type=float, default=100, help="the limit on each gilnun process's memory")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="copy the runs and the logs here")
    return parser.parse_args()


def wait_for_tasks(deployment: Deployment, servers: Servers, count: int | None) -> None:
    """Waits until this many tasks have begun, or with `None` until the command has ended well."""
    begun = len(servers.tasks_begun)
    deadline = time.monotonic() + MAX_SECONDS_WITHOUT_PROGRESS
    while count is None or begun < count:
        for program in deployment.gilnuns():
            program.measure()
            code = program.process.poll()
            if code == 0 and count is None and program is deployment.command:
                return
            if code == 1 and deployment.may_stop_for_disk and "No space left" in program.last_words():
                deployment.may_stop_for_disk = False
                program.start()
            elif code is not None:
                raise SystemExit(f"{program.log.stem} exited by itself with {code}: {program.last_words()}")
        time.sleep(0.05)
        if len(servers.tasks_begun) > begun:
            begun = len(servers.tasks_begun)
            deadline = time.monotonic() + MAX_SECONDS_WITHOUT_PROGRESS
        if time.monotonic() > deadline:
            raise SystemExit(f"the run has made no progress: {deployment.command.last_words()}")


def deal_faults(faults: Faults, suite: cases.Suite, rng: random.Random) -> int:
    """Deals every fault at least once, in a seeded order. The last tasks are left, so that each fault meets work."""
    deck = faults.deck(has_browser=suite.name == "sites")
    names = list(deck) * max(1, len(suite.tasks) // EPISODES_FOR_EACH_DECK)
    rng.shuffle(names)
    gap = len(suite.tasks) * 3 // 4 // len(names)
    for number, name in enumerate(names):
        due = max(number * gap + rng.randrange(gap), len(faults.servers.tasks_begun)) + JOBS // 2
        wait_for_tasks(faults.deployment, faults.servers, max(due, 2 * JOBS))
        print(f"  {time.strftime('%T')} after {len(faults.servers.tasks_begun)} {suite.name}: {name}", flush=True)
        with faults.servers.replying_slowly():
            deck[name]()
    return len(names)


def soak(args: argparse.Namespace, suite: cases.Suite, servers: Servers, folder: Path, rng: random.Random) -> list[str]:
    """Plays one suite, prints its figures, and returns what is wrong."""
    began = time.monotonic()
    servers.reset()
    deployment = Deployment(args.binary, suite, servers.url, folder, args.temporal)
    faults = Faults(deployment, servers, rng, args.stalls)
    with deployment.started:
        dealt = deal_faults(faults, suite, rng)
        wait_for_tasks(deployment, servers, None)
    if args.temporal and "--judge" in suite.flags:
        # On Temporal, judging that a stop has cut off is finished by this command.
        judge = f"judge {deployment.out} --model compat/judge --base-url {servers.url}/judge --method grader"
        subprocess.run([args.binary, "--no-config", *judge.split()], check=True, capture_output=True)

    audit = Audit()
    audit.check_episodes(deployment.out, suite)
    audit.check_ledger(deployment.out, servers.served, max_unsent=JOBS * faults.interruptions)
    audit.check_report(args.binary, deployment.out, suite)
    peak_mb = max(program.peak_mb for program in deployment.gilnuns())
    audit.require(peak_mb < args.max_mb, f"gilnun used {peak_mb:.0f} MB")
    print(
        f"{len(suite.tasks)} {suite.name} in {time.monotonic() - began:.0f} s, with {dealt} faults and "
        f"{servers.bad_replies} bad replies: {audit.restarts} attempts started again; {audit.served} replies served, "
        f"{audit.in_ledger} priced and {audit.unanswered} calls unanswered; {peak_mb:.0f} MB",
        flush=True,
    )
    return audit.errors


def main() -> None:
    args = parse_arguments()
    enter_mount_namespace()
    rng = random.Random(args.seed)
    servers = Servers(args.seed)
    half = args.episodes // 2
    suites = [cases.site_tasks(half, servers.url, rng), cases.questions(args.episodes - half, servers.url, rng)]
    errors = []
    with tempfile.TemporaryDirectory(prefix="soak-") as name, memory_disk(Path(name, "disk"), "size=4g"):
        try:
            for suite in suites:
                errors += soak(args, suite, servers, Path(name), random.Random(f"{args.seed} {suite.name}"))
        finally:
            if args.keep:
                shutil.copytree(name, args.keep, ignore=shutil.ignore_patterns("gilnun-profile-*", "*.Chromium.*"))
    if errors:
        raise SystemExit("\n".join(["FAILED", *errors]))
    print(f"Passed with seed {args.seed}.")


if __name__ == "__main__":
    main()
