#!/usr/bin/env python3
"""Times a run of items. docs/reference/performance.md gives the method."""

import argparse
import json
import random
import re
import resource
import subprocess
import tempfile
import time
from pathlib import Path
from typing import ClassVar

from stage import Handler, Stage

PICTURE = Path(__file__).parent.parent / "tasks/practice/items/images/shop.jpg"
WORDS = ["서울", "부산", "무선", "마우스", "KTX", "ktx", "-"]
Step = dict[str, object]


class Model(Handler):
    replies: ClassVar[list[Step]] = []

    def do_POST(self) -> None:
        number = int(re.findall(rb"item (\d+)", self.rfile.read(int(self.headers["Content-Length"])))[0])
        self.send("application/json", json.dumps({"choices": [{"message": {"content": json.dumps(self.replies[number])}}]}))


def invent(number: int, dice: random.Random) -> tuple[Step, Step]:
    """A step, and a reply that is near it."""
    x, y = dice.randrange(1200), dice.randrange(680)
    gold, made = (" ".join(dice.sample(WORDS, dice.randint(1, 2))) for _ in range(2))
    is_typed = dice.random() < 0.2
    step: Step = {"task_id": f"task-{dice.randrange(number // 4 + 1)}", "instruction": f"item {number}", "image": PICTURE.name,
            "action_json": {"op": "TYPE", "value": gold} if is_typed else {"op": "CLICK"},
            "gold_bbox": [x, y, 40, 20] if dice.random() < 0.6 else None, "previous_actions": ["CLICK 검색"] * 10}
    action = {"action": "type", "text": made} if is_typed and dice.random() < 0.9 else {"action": "click"}
    return step, {**action, "x": x + dice.randint(0, 44), "y": y + dice.randint(0, 21)}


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
    print(f"{args.items} items: {args.items / seconds:.0f} a second, and {megabytes:.0f} MB at the peak")


if __name__ == "__main__":
    main()
