"""The tasks of the soak test. Each has a kind, which decides what its site and its model do, and so its true outcome."""

import random
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Ending:
    status: str
    success: bool | None = None
    culprit: str | None = None


@dataclass(frozen=True)
class Kind:
    weight: int
    ending: Ending


SITE_KINDS = {
    "buys": Kind(110, Ending("answered", success=True)),
    "claims": Kind(40, Ending("answered", success=False)),
    "invents": Kind(12, Ending("gave_up", success=False)),
    "echoes": Kind(12, Ending("gave_up", success=False)),
    "mumbles": Kind(5, Ending("limit", success=False)),
    "banned": Kind(10, Ending("blocked")),
    "down": Kind(5, Ending("unreachable")),
    "breaks": Kind(5, Ending("unreachable")),
    "firewalled": Kind(1, Ending("error", culprit="provider")),
}
QUESTION_KINDS = {
    "knows": Kind(80, Ending("answered", success=True)),
    "rewords": Kind(55, Ending("answered", success=True)),
    "errs": Kind(55, Ending("answered", success=False)),
    "rambles": Kind(9, Ending("limit", success=False)),
    "firewalled": Kind(1, Ending("error", culprit="provider")),
}
GOLD = "낙산사"


@dataclass
class Suite:
    name: str
    tasks: list[dict[str, Any]]
    truth: dict[str, Ending]
    flags: list[str]


def deal_ids(kinds: dict[str, Kind], count: int, rng: random.Random) -> dict[str, Ending]:
    """Returns ids such as `buys-17`, with their true outcomes. Every kind occurs."""
    names = [*kinds, *rng.choices(list(kinds), [kind.weight for kind in kinds.values()], k=count - len(kinds))]
    rng.shuffle(names)
    return {f"{name}-{number}": kinds[name].ending for number, name in enumerate(names)}


def site_tasks(count: int, server: str, rng: random.Random) -> Suite:
    truth = deal_ids(SITE_KINDS, count, rng)
    tasks = [
        {
            "task_id": task_id,
            "instruction": f"장바구니를 열어 줘 <{task_id}>",
            "start_url": f"{server}/shop/{task_id}",
            "check": {"on": "page", "contains": f"담긴 것: item={task_id}"},
        }
        for task_id in truth
    ]
    return Suite("sites", tasks, truth, ["--named-hosts-only"])


def questions(count: int, server: str, rng: random.Random) -> Suite:
    truth = deal_ids(QUESTION_KINDS, count, rng)
    tasks = [{"id": task_id, "problem": f"그 절의 이름은? <{task_id}>", "answer": GOLD} for task_id in truth]
    flags = f"--mode search-only --search searxng --search-url {server}"
    flags += f" --judge compat/judge --judge-url {server}/judge --method grader"
    return Suite("questions", tasks, truth, flags.split())
