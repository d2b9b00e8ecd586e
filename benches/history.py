#!/usr/bin/env python3
"""Measures the histories of a long run on Temporal. docs/reference/performance.md gives the method."""

import argparse
import json
import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from stage import Handler, Stage


class Model(Handler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send("application/json", json.dumps({"choices": [{"message": {"content": "Exact Answer: 끝"}}]}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="gilnun, built with the feature temporal")
    parser.add_argument("--episodes", type=int, default=10_000)
    args, stage = parser.parse_args(), Stage()
    stage.RequestHandlerClass = Model
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"127.0.0.1:{port}"
    listing = f"temporal workflow list --address {address} -o json".split()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as started:
        def start(command: list[str]) -> None:
            process = subprocess.Popen(command, env=os.environ | {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            started.callback(process.wait)
            started.callback(process.terminate)

        start(f"temporal server start-dev --headless --ip 127.0.0.1 --port {port} --dynamic-config-value frontend.enableServerVersionCheck=false".split())
        while subprocess.run(listing, check=False, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).returncode:
            time.sleep(0.5)
        for _ in range(2):
            start([args.binary, "worker", "--temporal", address, "--jobs", "16", "--no-config"])
        Path(folder, "questions.json").write_text(json.dumps([{"problem": f"질문 {n}", "answer": "끝"} for n in range(args.episodes)]))
        subprocess.run([args.binary, "run", f"{folder}/questions.json", "--out", f"{folder}/run", "--temporal", address, "--mode", "search-only",
                        "--search-budget", "0", "--model", "compat/stand-in", "--base-url", stage.url, "--no-config"], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        report = json.loads(subprocess.check_output([args.binary, "report", f"{folder}/run", "--json"]))[0]
        histories = json.loads(subprocess.check_output(listing))
    events, size = (max(int(history.get(field, 0)) for history in histories) for field in ["historyLength", "historySizeBytes"])
    print(f"{report['successes']} of {args.episodes} episodes, in {len(histories)} histories of at most {events} events and {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
