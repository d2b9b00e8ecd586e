"""Workbooks of labels, read and written by openpyxl."""

import json
import shutil
import time
from datetime import datetime, timedelta, timezone

import openpyxl


def labels(gilnun, folder, run):
    gilnun(f"export {run} --format labels --out {run}.jsonl")
    return [json.loads(line) for line in (folder / f"{run}.jsonl").read_text().splitlines()]


def test_an_export_has_text_where_a_spreadsheet_would_guess_and_an_edit_comes_back(gilnun, folder):
    shutil.copytree(folder / "site", folder / "edited")
    (folder / "more.csv").write_text("task,annotator,outcome,note\nc,007,1,=3-4\n")
    gilnun("import more.csv --into edited")
    gilnun("export edited --format labels --out edited.xlsx")

    book = openpyxl.load_workbook(folder / "edited.xlsx")
    header, *rows = book.active.rows
    last = {name.value: cell for name, cell in zip(header, rows[-1], strict=True)}
    assert (last["annotator"].value, last["note"].value) == ("007", "=3-4")
    for field in ["task", "annotator", "note", "made", "id", "run"]:
        assert (last[field].data_type, last[field].number_format) == ("s", "@"), field
    last["outcome"].value = "실패"
    book.save(folder / "edited.xlsx")

    assert len(gilnun("import edited.xlsx --into edited").splitlines()) == 1
    *earlier, new = labels(gilnun, folder, "edited")
    assert (len(earlier), new["annotator"], new["outcome"], new["note"]) == (len(rows), "007", 0, "=3-4")


def test_a_workbook_that_a_person_laid_out_is_read(gilnun, folder):
    shutil.copytree(folder / "site", folder / "filled")
    korea = timezone(timedelta(hours=9))
    made = datetime.now(korea).replace(microsecond=0)
    book = openpyxl.Workbook()
    book.active.append(["작성 방법을 읽어 주세요"])
    sheet = book.create_sheet("1차")
    sheet.append(["검수 결과"])
    sheet.append(["과제", "평가자", "결과", "실패 유형", "단계", "작성일시"])
    sheet.append(["a", "가", "X", "F4", 0, made.replace(tzinfo=None)])
    sheet.append(["b", None, True])
    sheet.append(["c"])
    sheet.merge_cells("A1:F1")
    sheet.merge_cells("B3:B5")
    book.save(folder / "filled.xlsx")

    gilnun("import filled.xlsx --into filled")
    own = {label["task"]: label for label in labels(gilnun, folder, "filled") if label["annotator"] == "가"}
    assert {task: (label["outcome"], label["primary"]) for task, label in own.items()} == {"a": (0, "F4"), "b": (1, None)}
    assert datetime.fromisoformat(own["a"]["made"]) == made


def test_a_download_makes_an_old_workbook_no_newer(gilnun, folder):
    shutil.copytree(folder / "site", folder / "late")
    book = openpyxl.Workbook()
    book.active.append(["과제", "평가자", "결과"])
    book.active.append(["c", "가", "성공"])
    book.save(folder / "old.xlsx")
    time.sleep(3)
    (folder / "new.csv").write_text("task,annotator,outcome\nc,가,0\n")
    gilnun("import new.csv --into late")
    shutil.copyfile(folder / "old.xlsx", folder / "downloaded.xlsx")
    assert "left out" in gilnun("import downloaded.xlsx --into late")
