"""Compares a finished run with the truth. It reads the run's files itself, and then checks gilnun's report too."""

import json
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cases import Ending, Suite


@dataclass
class Audit:
    errors: list[str] = field(default_factory=list)
    restarts: int = 0
    served: int = 0
    in_ledger: int = 0
    unanswered: int = 0

    def require(self, holds: bool, error: str) -> None:
        if not holds:
            self.errors.append(error)

    def check_episodes(self, run: Path, suite: Suite) -> None:
        found = {folder.name: ending_in(folder) for folder in (run / "episodes").iterdir()}
        for task_id in sorted(found.keys() | suite.truth.keys()):
            true, given = suite.truth.get(task_id), found.get(task_id)
            self.require(given == true, f"{task_id} should be {true}, and is {given}")
        self.restarts = len(list(run.glob("attempts/*/*")))
        for earlier in run.glob("attempts/*/*/episode.json"):
            self.errors.append(f"{earlier.relative_to(run)} is a finished episode that was played again")
        for draft in [*run.rglob(".gilnun-draft-*"), *run.glob(".incoming")]:
            self.errors.append(f"{draft.relative_to(run)} was left behind")

    def check_ledger(self, run: Path, served: list[int], max_unsent: int) -> None:
        """A reply that gilnun never read cannot be priced, so the ledger must have its call as unanswered.

        A call is entered before it is sent. So a process that is ended may leave `max_unsent` calls too many.
        """
        texts = [path.read_text() for path in [run / "spending.jsonl", *run.glob("open-calls/*")]]
        lines = [json.loads(line) for text in texts for line in text.splitlines()]
        entered = Counter(line["usage"]["input_tokens"] for line in lines if line["usage"])
        self.served = len(served)
        self.in_ledger = entered.total()
        self.unanswered = sum(line.get("timed_out", False) for line in lines)
        self.require(not entered - Counter(served), f"entered twice or never served: {entered - Counter(served)}")
        self.require(self.in_ledger + self.unanswered == len(lines), "some lines have no usage and are not unanswered")
        unread = self.served - self.in_ledger
        error = f"{unread} replies were served and not priced, but {self.unanswered} calls are unanswered"
        self.require(unread <= self.unanswered <= unread + max_unsent, error)

    def check_report(self, binary: str, run: Path, suite: Suite) -> None:
        report = json.loads(subprocess.check_output([binary, "--no-config", "report", run, "--json"]))[0]
        endings = suite.truth.values()
        expected: dict[str, Any] = {
            "outcomes": Counter(ending.status for ending in endings),
            "successes": sum(ending.success is True for ending in endings),
            "unjudged": 0,
            "runnable": sum(ending.success is not None for ending in endings),
            "calls": self.in_ledger,
            "timed_out": self.unanswered,
        }
        given = report | report["spending"] | {"runnable": report["runnable"]["episodes"]}
        for name, value in expected.items():
            self.require(given[name] == value, f"the report has {name} = {given[name]}, and the truth is {value}")


def ending_in(folder: Path) -> Ending | None:
    if not (folder / "episode.json").exists():
        return None
    episode = json.loads((folder / "episode.json").read_text())
    if len((folder / "steps.jsonl").read_bytes().splitlines()) != episode["steps"]:
        return Ending("missing some steps")
    rulings = {json.loads(path.read_text())["success"] for path in folder.glob("verdicts/[!.]*.json")} - {None}
    return Ending(episode["status"], rulings.pop() if len(rulings) == 1 else None, episode.get("culprit"))
