#!/usr/bin/env python3
"""Times the review app's list and episode page on a small run and a large one. docs/reference/performance.md gives the method."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

SAMPLE = Path(__file__).resolve().parent.parent / "traces/sample"
SIZES = (50, 5000)
TIMES = 15

# From a link's click, or else from the start of the page's loading, until the view and its screenshot have been drawn.
OPEN = """async ([link, shown]) => {
  const frame = () => new Promise(requestAnimationFrame);
  const began = link ? performance.now() : 0;
  if (link) document.querySelector(link).click();
  while (!document.querySelector(shown)) await frame();
  await document.querySelector(".stage image")?.decode();
  await frame();
  return performance.now() - began;
}"""


def make_run(binary: str, folder: Path, size: int) -> None:
    """Copies of the sample episode, each with two people's labels."""
    source = next((SAMPLE / "episodes").iterdir())
    manifest, episode = (json.loads(path.read_text()) for path in (SAMPLE / "run.json", source / "episode.json"))
    manifest["planned"] = [{"task": f"t{n}", "repeat": 1} for n in range(size)]
    for n in range(size):
        copy = folder / f"episodes/t{n}"
        shutil.copytree(source, copy, ignore=shutil.ignore_patterns("*.gz"))
        episode["task"] |= {"id": f"t{n}", "start_url": f"https://site{n % 100}.kr/"}
        (copy / "episode.json").write_text(json.dumps(episode))
    (folder / "run.json").write_text(json.dumps(manifest))
    labels = folder.with_suffix(".csv")
    labels.write_text("task,annotator,outcome\n" + "".join(f"t{n},A,1\nt{n},B,{n % 2}\n" for n in range(size)))
    subprocess.run([binary, "import", labels, "--into", folder], check=True, capture_output=True)


def measure(page: Page, link: str) -> dict[str, float]:
    url, token = link.split("#token=")
    page.request.post(f"{url}api/session", data={"token": token})
    page.request.post(f"{url}api/session", data={"name": "C", "lead": True})
    times: dict[str, list[float]] = {"The list, from its address": [], "An episode, from the list": [], "The list, from an episode": []}
    for n in range(TIMES):
        page.goto(url, wait_until="commit")
        for samples, step in zip(times.values(), [(None, "tbody a"), (f"tbody tr:nth-child({n + 1}) a", ".stage image"), (".brand", "tbody a")]):
            samples.append(page.evaluate(OPEN, list(step)))
            time.sleep(0.2)
    return {name: statistics.median(samples) for name, samples in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="a release build of gilnun")
    binary, results = parser.parse_args().binary, []
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        program = shutil.which(os.environ.get("CHROME", "chromium"))
        browser = playwright.chromium.launch(executable_path=program, chromium_sandbox=os.geteuid() != 0, args=["--disable-background-networking"])
        for size in SIZES:
            run = Path(scratch, f"run{size}")
            make_run(binary, run, size)
            began = time.monotonic()
            with subprocess.Popen([binary, "review", run, "--port", "0"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
                try:
                    assert server.stdout
                    link = server.stdout.readline().strip()
                    start = {"The server's start": 1000 * (time.monotonic() - began)}
                    results.append(measure(browser.new_page(viewport={"width": 1280, "height": 720}), link) | start)
                finally:
                    server.terminate()
    small, large = results
    print(f"| | {SIZES[0]} episodes | {SIZES[1]:,} episodes |\n|---|--:|--:|")
    for name in small:
        print(f"| {name} | {small[name]:.0f} ms | {large[name]:.0f} ms ({large[name] / small[name]:.1f}x) |")


if __name__ == "__main__":
    main()
