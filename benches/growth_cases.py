"""The cases of growth.py. Each prepares an input of a given size, and returns the command that is measured."""

import csv
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from growth_inputs import Inputs, Row, write_rows, write_sheet
from growth_rig import Arguments, Rig


@dataclass
class Case:
    name: str
    usual_size: int
    unit: str
    prepare: Callable[[Rig, int], Arguments]


def read_tasks(extension: str, rig: Rig, size: int) -> Arguments:
    return ["tasks", write_rows(rig.scratch / f"tasks.{extension}", rig.inputs.site_tasks(size)), "--json"]


def read_empty_rows(rig: Rig, size: int) -> Arguments:
    return ["tasks", write_sheet(rig.scratch / "tasks.csv", rig.inputs.site_tasks(300), empty_rows=size), "--json"]


def read_empty_columns(rig: Rig, size: int) -> Arguments:
    return ["tasks", write_sheet(rig.scratch / "tasks.csv", rig.inputs.site_tasks(300), empty_columns=size), "--json"]


def item_file(rig: Rig, name: str, items: list[Row]) -> Path:
    (rig.scratch / "screen.jpg").write_bytes(rig.inputs.picture())
    return write_rows(rig.scratch / name, items)


def read_items(name: str, make: Callable[[Inputs, int], list[Row]], rig: Rig, size: int) -> Arguments:
    return ["tasks", item_file(rig, name, make(rig.inputs, size)), "--limit", 1]


def run_steps(steps_per_task: int, rig: Rig, size: int) -> Arguments:
    file = item_file(rig, "steps.jsonl", rig.inputs.step_items(size, steps_per_task))
    return ["run", file, *rig.model("pointer"), "--out", rig.out]


def start_long_task(rig: Rig, size: int) -> Arguments:
    """The run hashes all the steps, and plays only the first."""
    return [*run_steps(size, rig, size), "--limit", 1]


def search_pages(rig: Rig, size: int) -> Arguments:
    rig.inputs.write_pages(rig.scratch / "pages", size)
    return rig.ask(30, 10, rig.scratch / "run", pages=rig.scratch / "pages")


def resume(rig: Rig, size: int) -> Arguments:
    """Only the last episode is left to play."""
    run = rig.copy(rig.played(size))
    shutil.rmtree(max((run / "episodes").iterdir()))
    return rig.ask(size, 2, run)


def judge(run: Path, rig: Rig) -> Arguments:
    return ["judge", rig.copy(run), *rig.model("judge")]


def report(format_name: str, rig: Rig, size: int) -> Arguments:
    return ["report", rig.judged(size), "--format", format_name, "--episodes"]


def report_runs(rig: Rig, size: int) -> Arguments:
    return ["report", *(rig.judged(30, name=f"m{n}") for n in range(size))]


def export(format_name: str, run: Callable[[Rig, int], Path], rig: Rig, size: int) -> Arguments:
    return ["export", run(rig, size), "--format", format_name, "--out", rig.out]


def import_zip(rig: Rig, size: int) -> Arguments:
    archive = shutil.make_archive(str(rig.scratch / "submission"), "zip", rig.submission(size))
    return ["import", archive, "--out", rig.out]


def import_human_labels(rig: Rig, size: int) -> Arguments:
    return ["import", write_rows(rig.scratch / "human_label.json", rig.inputs.human_labels(size)), "--out", rig.out]


def import_labels(rig: Rig, labels: list[Row], episodes: int, extension: str = "csv") -> Arguments:
    return ["import", write_rows(rig.scratch / f"labels.{extension}", labels), "--into", rig.copy(rig.played(episodes))]


def import_three_each(extension: str, rig: Rig, size: int) -> Arguments:
    return import_labels(rig, rig.inputs.labels(size, size // 3, 3), size // 3, extension)


def import_converted_ids(rig: Rig, size: int) -> Arguments:
    labels = [label | {"task": int(str(label["task"]))} for label in rig.inputs.labels(size, size, 1)]
    return import_labels(rig, labels, size)


def import_new_annotators(rig: Rig, size: int) -> Arguments:
    """The run has as many other annotators already."""
    labels = rig.inputs.labels(2 * size, 1, 2 * size)
    command = import_labels(rig, labels[:size], 30)
    rig.gilnun(command)
    write_rows(rig.scratch / "labels.csv", labels[size:])
    return command


def import_one_episode(rig: Rig, size: int) -> Arguments:
    return import_labels(rig, rig.inputs.labels(size, 1, 1), 30)


def import_again(rig: Rig, size: int) -> Arguments:
    command = import_one_episode(rig, size)
    rig.gilnun(command)
    return command


def import_edited_export(rig: Rig, size: int) -> Arguments:
    run = rig.copy(rig.judged(size // 3))
    sheet = rig.scratch / "labels.csv"
    rig.gilnun(["export", run, "--format", "labels", "--out", sheet])
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        edited: list[Row] = [row | {"note": rig.inputs.text(5)} for row in csv.DictReader(file)]
    return ["import", write_rows(sheet, edited), "--into", run]


def import_empty_rows(extension: str, rig: Rig, size: int) -> Arguments:
    sheet = write_sheet(rig.scratch / f"labels.{extension}", rig.inputs.labels(90, 30, 3), empty_rows=size)
    return ["import", sheet, "--into", rig.copy(rig.played(30))]


def export_labels(extension: str, rig: Rig, size: int) -> Arguments:
    rig.out.mkdir()
    return ["export", rig.judged(size // 3), "--format", "labels", "--out", rig.out / f"labels.{extension}"]


def conversation(rig: Rig, steps: int) -> Path:
    return rig.played(1, steps - 1)


CASES = [
    *(Case(f"tasks-{extension}", 1000, "tasks", partial(read_tasks, extension))
      for extension in ["json", "jsonl", "csv", "tsv", "parquet"]),
    Case("tasks-empty-rows", 100_000, "empty rows", read_empty_rows),
    Case("tasks-empty-columns", 1600, "empty columns", read_empty_columns),
    Case("items-pointing", 3000, "items", partial(read_items, "samples.jsonl", Inputs.pointing_items)),
    Case("items-steps", 10_000, "items", partial(read_items, "steps.jsonl", lambda inputs, n: inputs.step_items(n, 25))),
    Case("items-long-task", 1000, "steps", partial(read_items, "steps.jsonl", lambda inputs, n: inputs.step_items(n, n))),
    Case("items-choice-tsv", 400, "pictures", partial(read_items, "choices.tsv", Inputs.choice_items)),
    Case("items-choice-parquet", 400, "pictures", partial(read_items, "choices.parquet", Inputs.choice_items)),
    Case("items-videos", 1000, "videos", partial(read_items, "videos.jsonl", Inputs.video_items)),
    Case("search-pages", 1000, "pages", search_pages),
    Case("run-questions", 300, "episodes", lambda rig, size: rig.ask(size, 2, rig.out)),
    Case("run-items", 300, "items", partial(run_steps, 25)),
    Case("run-long-task", 1000, "steps", start_long_task),
    Case("resume", 300, "episodes", resume),
    Case("judge", 300, "episodes", lambda rig, size: judge(rig.played(size), rig)),
    Case("conversation-run", 30, "steps", lambda rig, size: rig.ask(1, size - 1, rig.out)),
    Case("conversation-judge", 30, "steps", lambda rig, size: judge(conversation(rig, size), rig)),
    Case("conversation-bundle", 30, "steps", partial(export, "bundle", conversation)),
    Case("conversation-atif", 30, "steps", partial(export, "atif", conversation)),
    *(Case(f"report-{name}", 300, "episodes", partial(report, name))
      for name in ["terminal", "json", "markdown", "latex", "csv", "html"]),
    Case("report-runs", 2, "runs", report_runs),
    Case("review-start", 300, "episodes", lambda rig, size: ["review", rig.judged(size), "--port", 0]),
    *(Case(f"export-{name}", 300, "episodes", partial(export, name, Rig.judged)) for name in ["bundle", "atif"]),
    *(Case(f"export-submission-{version}", 30, "episodes", partial(export, f"online-mind2web-{version}", Rig.imported))
      for version in ["v1", "v2"]),
    *(Case(f"export-{name}", 3, "episodes", partial(export, name, Rig.imported)) for name in ["gif", "gui-world"]),
    Case("import-submission", 300, "episodes", lambda rig, size: ["import", rig.submission(size), "--out", rig.out]),
    Case("import-zip", 300, "episodes", import_zip),
    Case("import-human-labels", 300, "tasks", import_human_labels),
    *(Case(f"labels-import-{extension}", 900, "labels", partial(import_three_each, extension))
      for extension in ["csv", "jsonl", "xlsx"]),
    Case("labels-edited-export", 900, "labels", import_edited_export),
    Case("labels-converted-ids", 300, "labels", import_converted_ids),
    Case("labels-new-annotators", 1000, "annotators", import_new_annotators),
    Case("labels-one-episode", 1000, "labels", import_one_episode),
    Case("labels-again", 1000, "labels", import_again),
    *(Case(f"labels-empty-rows-{extension}", 100_000, "empty rows", partial(import_empty_rows, extension))
      for extension in ["csv", "xlsx"]),
    *(Case(f"labels-export-{extension}", 900, "labels", partial(export_labels, extension))
      for extension in ["csv", "jsonl", "xlsx"]),
]
