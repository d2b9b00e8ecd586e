"""What the cases of growth.py share: a stand-in model and search provider, and the runs that several of them read."""

import json
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from growth_inputs import Inputs, write_rows
from stage import Handler, Stage

Arguments = list[object]
GRADE = {"final_answer": "신흥사", "explanation": "다르다", "correct": False}
FAILURE = {"primary": "F1", "secondary": [], "step": 0, "quote": "서울역", "reason": "검색어가 넓다"}


class StandIn(Handler):
    """The model's name says what it does: `search-N` searches N times and then gives a wrong answer."""

    def do_GET(self) -> None:
        results = [{"title": f"결과 {n}", "url": f"http://pages.test/{n}", "content": "서울역 요금 " * 40} for n in range(10)]
        self.send("application/json", json.dumps({"results": results}))

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        searched = sum(message["role"] == "tool" for message in request["messages"])
        wanted = re.match(r"search-(\d+)", request["model"])
        message: dict[str, object]
        if request["model"] == "judge":
            message = {"content": json.dumps(GRADE | FAILURE)}
        elif not wanted:
            message = {"content": json.dumps({"action": "click", "x": 310, "y": 210})}
        elif searched < int(wanted[1]):
            call = {"name": "search_web", "arguments": json.dumps({"query": f"서울역 기차 요금 {searched}"})}
            message = {"tool_calls": [{"id": f"call-{searched}", "type": "function", "function": call}]}
        else:
            message = {"content": "Explanation: 검색했다\nExact Answer: 신흥사\nConfidence: 80%"}
        self.send("application/json", json.dumps({"choices": [{"message": message}]}))


class Rig:
    def __init__(self, binary: str, folder: Path, seed: int) -> None:
        self.binary = binary
        self.folder = folder
        self.seed = seed
        self.stage = Stage()
        self.stage.RequestHandlerClass = StandIn
        self.begin_case("start")

    def begin_case(self, name: str) -> None:
        """Gives a case an empty folder, and the same inputs whichever cases ran before it."""
        self.inputs = Inputs(self.seed)
        self.scratch = self.folder / name
        self.scratch.mkdir()
        self.out = self.scratch / "out"

    def command(self, arguments: Arguments) -> list[str]:
        return [self.binary, "--no-config", *map(str, arguments)]

    def gilnun(self, arguments: Arguments) -> None:
        subprocess.run(self.command(arguments), check=True, capture_output=True, text=True)

    def model(self, name: str) -> Arguments:
        return ["--model", f"compat/{name}", "--base-url", self.stage.url, "--jobs", 4]

    def ask(self, questions: int, searches: int, out: Path, pages: Path | None = None, name: str = "a") -> Arguments:
        """The command that plays questions in search-only mode."""
        file = write_rows(self.scratch / "questions.json", Inputs(self.seed).questions(questions))
        provider = ["--search-pages", pages] if pages else ["--search", "searxng", "--search-url", self.stage.url]
        return ["run", file, "--mode", "search-only", "--search-budget", searches, "--max-steps", searches + 1,
                *provider, *self.model(f"search-{searches}-{name}"), "--out", out]

    def shared(self, name: str, make: Callable[[Path], object]) -> Path:
        """Returns a folder that is made once, and that no case changes."""
        path = self.folder / "shared" / name
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            make(path)
        return path

    def copy(self, run: Path) -> Path:
        return shutil.copytree(run, self.scratch / "run")

    def played(self, questions: int, searches: int = 2, name: str = "a") -> Path:
        def play(path: Path) -> None:
            self.gilnun(self.ask(questions, searches, path, name=name))

        return self.shared(f"played-{questions}-{searches}-{name}", play)

    def judged(self, questions: int, name: str = "a") -> Path:
        """A judged run, in which three people have labelled each episode."""
        def judge(path: Path) -> None:
            shutil.copytree(self.played(questions, name=name), path)
            self.gilnun(["judge", path, *self.model("judge")])
            labels = Inputs(self.seed).labels(3 * questions, questions, 3)
            self.gilnun(["import", write_rows(self.scratch / "shared.csv", labels), "--into", path])

        return self.shared(f"judged-{questions}-{name}", judge)

    def submission(self, tasks: int) -> Path:
        return self.shared(f"submission-{tasks}", lambda path: Inputs(self.seed).write_submission(path, tasks))

    def imported(self, tasks: int) -> Path:
        """A run of site tasks with screenshots, which needed no browser."""
        return self.shared(f"imported-{tasks}", lambda path: self.gilnun(["import", self.submission(tasks), "--out", path]))
