#!/usr/bin/env python3
"""Times a run of items, and checks its figures against a scorer of its own. docs/performance.md gives the method."""

import argparse
import json
import random
import re
import resource
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import mean

from stage import Handler, Stage

PICTURE = Path(__file__).parent.parent / "tasks/practice/items/images/shop.jpg"
WORDS = ["서울", "부산", "무선", "마우스", "KTX", "ktx", "-"]
Step = dict[str, object]


class Model(Handler):
    replies: list[Step] = []

    def do_POST(self) -> None:
        number = int(re.search(rb"item (\d+)", self.rfile.read(int(self.headers["Content-Length"])))[1])
        self.send("application/json", json.dumps({"choices": [{"message": {"content": json.dumps(self.replies[number])}}]}))


def invent(number: int, dice: random.Random) -> tuple[Step, Step]:
    """A step, and a reply that is near it."""
    x, y = dice.randrange(1200), dice.randrange(680)
    gold, made = (" ".join(dice.sample(WORDS, dice.randint(1, 2))) for _ in range(2))
    is_typed = dice.random() < 0.2
    step = {"task_id": f"task-{dice.randrange(number // 4 + 1)}", "instruction": f"item {number}", "image": PICTURE.name,
            "action_json": {"op": "TYPE", "value": gold} if is_typed else {"op": "CLICK"},
            "gold_bbox": [x, y, 40, 20] if dice.random() < 0.6 else None, "previous_actions": ["CLICK 검색"] * 10}
    action = {"action": "type", "text": made} if is_typed and dice.random() < 0.9 else {"action": "click"}
    return step, {**action, "x": x + dice.randint(0, 44), "y": y + dice.randint(0, 21)}


def score(step: Step, reply: Step) -> dict[str, float | None]:
    gold, made = (set(f"{name} {value}".lower().split()) - {"-"} for name, value in
                  [(step["action_json"]["op"], step["action_json"].get("value", "")), (reply["action"], reply.get("text", ""))])
    precision, recall, box = len(gold & made) / len(made), len(gold & made) / len(gold), step["gold_bbox"]
    element = box and 0 <= reply["x"] - box[0] <= box[2] and 0 <= reply["y"] - box[1] <= box[3]
    return {"element_accuracy": element, "operation_f1": precision and 2 * precision * recall / (precision + recall),
            "step_success": gold == made and element is not False}


def figures(pairs: list[tuple[Step, Step]]) -> dict[str, float]:
    tasks = defaultdict(list)
    for step, reply in pairs:
        tasks[step["task_id"]].append(score(step, reply))
    found = {"task_success": mean(all(step["step_success"] for step in task) for task in tasks.values())}
    for name in ["element_accuracy", "operation_f1", "step_success"]:
        values = [[step[name] for step in task if step[name] is not None] for task in tasks.values()]
        found |= {name: mean(value for task in values for value in task), f"macro_{name}": mean(mean(task) for task in values if task)}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="a release build of gilnun")
    parser.add_argument("--items", type=int, default=13_000)
    args, stage, dice = parser.parse_args(), Stage(), random.Random(1)
    pairs = [invent(number, dice) for number in range(args.items)]
    stage.RequestHandlerClass, Model.replies = Model, [reply for _, reply in pairs]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, PICTURE.name).write_bytes(PICTURE.read_bytes())
        Path(folder, "steps.jsonl").write_text("".join(json.dumps(step) + "\n" for step, _ in pairs))
        began = time.monotonic()
        subprocess.run([args.binary, "run", f"{folder}/steps.jsonl", "--out", f"{folder}/run", "--model", "compat/stand-in", "--jobs", "16",
                        "--base-url", stage.url, "--no-config"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        seconds, megabytes = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
        reported = json.loads(subprocess.check_output([args.binary, "report", f"{folder}/run", "--json"]))[0]["items"]["figures"]
    print(f"{args.items} items: {args.items / seconds:.0f} a second, and {megabytes:.0f} MB at the peak")
    for name, expected in figures(pairs).items():
        value = next(figure["value"] for figure in reported if figure["name"] == name)
        print(f"{name}: {value:.6f}")
        if abs(value - expected) > 1e-9:
            raise SystemExit(f"it should be {expected:.6f}")


if __name__ == "__main__":
    main()
