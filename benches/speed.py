#!/usr/bin/env python3
"""Times gilnun's steps beside its peers', and measures its memory. docs/reference/performance.md gives the method."""

import argparse
import importlib.util
import json
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import peers
from stage import SCRIPTS, Player, Stage

ELEMENTS = 1500
STEPS = {"in-place": 20, "navigate": 20, "ticking": 20, "late": 6}


def run_gilnun(binary: str, browser: str, stage: Stage, pages: list[tuple[str, int]], jobs: int = 1) -> tuple[list[Player], float]:
    """Plays one episode a page. Also gives the peak resident memory of gilnun's own process, in MB."""
    stage.players = {str(n): Player(STEPS[workload]) for n, (workload, _) in enumerate(pages)}
    tasks = [{"task_id": str(n), "instruction": f"<{n}>", "start_url": f"{stage.url}/{workload}/{elements}"}
             for n, (workload, elements) in enumerate(pages)]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tasks.json").write_text(json.dumps(tasks))
        process = subprocess.Popen(
            [binary, "run", f"{folder}/tasks.json", "--out", f"{folder}/run", "--model", "compat/stand-in",
             "--base-url", stage.url, "--browser", browser, "--jobs", str(jobs), "--named-hosts-only"],
            stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        peak = 0
        while process.poll() is None:
            if high_water := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                peak = int(high_water[1])
            time.sleep(0.1)
    if process.returncode or any(player.clicks < player.steps for player in stage.players.values()):
        raise SystemExit(f"gilnun did not finish:\n{process.communicate()[1]}")
    return list(stage.players.values()), peak / 1000


def run_peer(peer: Callable, browser: str, stage: Stage, workload: str) -> Player:
    player = Player(STEPS[workload])
    with peer(browser, f"{stage.url}/{workload}/{ELEMENTS}") as step:
        point = None
        for _ in range(10 * player.steps):
            action = player.shown(step(point), time.monotonic())
            if action["action"] == "answer":
                return player
            time.sleep(action.get("seconds", 0))
            point = (action["x"], action["y"]) if "x" in action else None
    raise SystemExit(f"{peer.__name__} did not finish {workload}")


def median_ms(player: Player) -> float:
    return 1000 * statistics.median(player.seconds)


def row(name: str, players: list[Player], ours: list[Player]) -> str:
    def cell(player: Player, our: Player) -> str:
        if player.stale:
            return f"{median_ms(player):.0f} ms, {player.stale} of {player.steps} stale"
        return f"{median_ms(player):.0f} ms" + (f" ({median_ms(player) / median_ms(our):.1f}x)" if player is not our else "")

    return f"| {name} | " + " | ".join(map(cell, players, ours)) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="a release build of gilnun")
    binary, browser = parser.parse_args().binary, shutil.which(os.environ.get("CHROME", "chromium"))
    if not browser:
        raise SystemExit("found no browser; set CHROME to one")
    stage = Stage()

    ours, _ = run_gilnun(binary, browser, stage, [(workload, ELEMENTS) for workload in SCRIPTS])
    print("| | " + " | ".join(SCRIPTS) + " |\n|---" + "|--:" * len(SCRIPTS) + "|")
    print(row("gilnun", ours, ours), flush=True)
    for name, peer, is_there, remedy in [
        ("agent-browser", peers.agent_browser, "AGENT_BROWSER" in os.environ, "set AGENT_BROWSER to its binary"),
        ("Bare Playwright", peers.playwright, importlib.util.find_spec("playwright"), "pip install playwright"),
    ]:
        players = [run_peer(peer, browser, stage, workload) for workload in SCRIPTS] if is_there else None
        print(row(name, players, ours) if players else f"| {name} | not measured: {remedy} |", flush=True)

    print()
    for workload in ("in-place", "navigate"):
        (small, large), _ = run_gilnun(binary, browser, stage, [(workload, ELEMENTS), (workload, 10 * ELEMENTS)])
        print(f"{workload}, ten times the elements: {median_ms(large):.0f} ms, {median_ms(large) / median_ms(small):.1f}x")
    players, peak = run_gilnun(binary, browser, stage, [("navigate", ELEMENTS)] * 16, jobs=8)
    print(f"8 jobs: {peak:.0f} MB at the peak, {sum(player.stale for player in players)} stale screenshots")


if __name__ == "__main__":
    main()
