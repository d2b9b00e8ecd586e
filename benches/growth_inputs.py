"""Makes the input files of growth.py from a seed. It does not run gilnun."""

import base64
import csv
import io
import json
import random
import zipfile
from collections.abc import Iterable
from pathlib import Path

import pyarrow
import pyarrow.parquet
from PIL import Image

Row = dict[str, object]
SYLLABLES = "가강경고공광구국기김나남노누다대도동라로리마명모문미바박방보부사산상서선성소수시신아안양여역영오용우원유이인자장전정제조주지진천철청타파하한해호화"
SHEET_XMLNS = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
RELATION_XMLNS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


class Inputs:
    def __init__(self, seed: int) -> None:
        self.dice = random.Random(seed)
        self.words = ["".join(self.dice.choices(SYLLABLES, k=self.dice.randint(2, 5))) for _ in range(20_000)]

    def text(self, words: int) -> str:
        return " ".join(self.dice.choices(self.words, k=words))

    def picture(self) -> bytes:
        """A JPEG of about 20 KB, different each time."""
        jpeg = io.BytesIO()
        Image.frombytes("L", (64, 36), self.dice.randbytes(64 * 36)).resize((480, 270)).save(jpeg, "JPEG", quality=60)
        return jpeg.getvalue()

    def site_tasks(self, count: int) -> list[Row]:
        return [{"task_id": f"t{n}", "instruction": self.text(15), "start_url": f"https://site{n % 100}.kr/",
                 "level": "easy"} for n in range(count)]

    def questions(self, count: int) -> list[Row]:
        """Their ids have leading zeros, which a spreadsheet drops."""
        return [{"id": f"{n:06}", "problem": self.text(30), "answer": "낙산사"} for n in range(count)]

    def pointing_items(self, count: int) -> list[Row]:
        return [{"image": "screen.jpg", "instruction": self.text(6), "gold_bbox": [300, 200, 40, 20]}
                for _ in range(count)]

    def step_items(self, count: int, steps_per_task: int) -> list[Row]:
        return [item | {"task_id": f"t{n // steps_per_task}", "action_json": {"op": "CLICK"}, "action_repr": self.text(4)}
                for n, item in enumerate(self.pointing_items(count))]

    def choice_items(self, count: int) -> list[Row]:
        """Each holds its own picture, as in VLMEvalKit's tables."""
        return [{"index": n, "question": self.text(10), "A": self.text(2), "B": self.text(2), "answer": "A",
                 "image": base64.b64encode(self.picture()).decode()} for n in range(count)]

    def video_items(self, count: int) -> list[Row]:
        return [{"video_path": f"website/{n}.mp4", "Caption": self.text(10), "Description1": self.text(40)}
                for n in range(count)]

    def labels(self, count: int, episodes: int, annotators: int) -> list[Row]:
        """If there are more labels than episodes times annotators, people change their earlier labels."""
        return [{"task": f"{n % episodes:06}", "annotator": f"평가자 {n // episodes % annotators}",
                 "outcome": self.dice.randrange(2), "note": self.text(5)} for n in range(count)]

    def human_labels(self, count: int) -> list[Row]:
        return [{"task_id": f"t{n}", "confirmed_task": self.text(15), "One_human_label": str(self.dice.randrange(2)),
                 "Other_human_label": str(self.dice.randrange(2))} for n in range(count)]

    def write_pages(self, folder: Path, count: int) -> None:
        """Each has about 6 KB of text."""
        folder.mkdir()
        for n in range(count):
            paragraphs = "".join(f"<p>{self.text(25)}</p>" for _ in range(20))
            (folder / f"{n}.html").write_text(f"<title>{self.text(3)}</title><nav>{self.text(50)}</nav>{paragraphs}")

    def write_submission(self, folder: Path, count: int) -> None:
        """An Online-Mind2Web submission, with five steps in each task."""
        pictures = [self.picture() for _ in range(6)]
        for n in range(count):
            trajectory = folder / f"t{n}/trajectory"
            trajectory.mkdir(parents=True)
            for step, picture in enumerate(pictures):
                (trajectory / f"{step}_full_screenshot.jpg").write_bytes(picture)
            result = {"task_id": f"t{n}", "task": self.text(15), "final_result_response": self.text(10),
                      "action_history": [f"<a> {self.text(2)} -> CLICK" for _ in range(5)]}
            (trajectory.parent / "result.json").write_text(json.dumps(result))


def write_rows(path: Path, rows: list[Row]) -> Path:
    """The path's extension gives the format."""
    if path.suffix == ".json":
        path.write_text(json.dumps(rows, ensure_ascii=False, indent=1))
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    elif path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    else:
        write_sheet(path, rows)
    return path


def write_sheet(path: Path, rows: list[Row], empty_rows: int = 0, empty_columns: int = 0) -> Path:
    """Writes CSV, TSV or a workbook, with the empty cells that a spreadsheet saves when they are formatted."""
    padding = [""] * empty_columns
    cells = [[*rows[0], *padding]] + [[*map(str, row.values()), *padding] for row in rows]
    cells += [[""] * len(cells[0])] * empty_rows
    if path.suffix == ".xlsx":
        write_workbook(path, cells)
    else:
        with path.open("w", newline="") as file:
            csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",").writerows(cells)
    return path


def write_workbook(path: Path, rows: Iterable[list[str]]) -> None:
    """Writes only the parts that a reader needs. It takes at most 26 columns."""
    def relation(kind: str, target: str) -> str:
        return ('<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
                f'<Relationship Id="r1" Type="{RELATION_XMLNS}/{kind}" Target="{target}"/></Relationships>')

    def cell(place: str, text: str) -> str:
        return f'<c r="{place}" t="inlineStr"><is><t>{text}</t></is></c>' if text else f'<c r="{place}" s="0"/>'

    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("_rels/.rels", relation("officeDocument", "xl/workbook.xml"))
        book.writestr("xl/_rels/workbook.xml.rels", relation("worksheet", "worksheets/sheet1.xml"))
        book.writestr("xl/workbook.xml", f'<workbook xmlns="{SHEET_XMLNS}" xmlns:r="{RELATION_XMLNS}"><sheets>'
                                         '<sheet name="labels" sheetId="1" r:id="r1"/></sheets></workbook>')
        with io.TextIOWrapper(book.open("xl/worksheets/sheet1.xml", "w"), encoding="utf-8") as sheet:
            sheet.write(f'<worksheet xmlns="{SHEET_XMLNS}"><sheetData>')
            for number, row in enumerate(rows, 1):
                cells = "".join(cell(f"{chr(ord('A') + column)}{number}", text) for column, text in enumerate(row))
                sheet.write(f'<row r="{number}">{cells}</row>')
            sheet.write("</sheetData></worksheet>")
