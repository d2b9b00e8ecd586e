"""The programs that play one suite: a single command, or a submitter with two workers and a Temporal server."""

import json
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from cases import Suite
from machine import Program

JOBS = 8
WORKERS = 2
# With the default of five retries, only an outage of a minute would make a run wait.
RETRY_FLAGS = ["--retries", "3", "--request-timeout", "20"]


class Deployment:
    def __init__(self, binary: str, suite: Suite, server: str, folder: Path, uses_temporal: bool) -> None:
        self.binary = binary
        self.folder = folder
        # The run and the temporary files share this disk, which is the one that fills.
        self.disk = folder / "disk"
        self.out = self.disk / suite.name
        # The store is in this folder, as it would be on a shared disk.
        self.share = folder / "share"
        self.prefix = suite.name
        self.started = ExitStack()
        self.temporal: Program | None = None
        self.workers: list[Program] = []
        # The submitter and a worker each stop the run on a full disk, and the second stop may come later.
        self.may_stop_for_disk = False

        tasks = folder / f"{suite.name}.json"
        tasks.write_text(json.dumps(suite.tasks))
        command = ["run", str(tasks), "--out", str(self.out), "--jobs", str(JOBS), *suite.flags, *RETRY_FLAGS]
        command += ["--model", "compat/agent", "--base-url", f"{server}/model"]
        if uses_temporal:
            address = self.start_temporal()
            worker = ["worker", "--temporal", address, "--jobs", str(JOBS // WORKERS)]
            self.workers = [self.start_gilnun(f"worker-{number}", worker) for number in range(WORKERS)]
            command += ["--temporal", address, "--store", str(self.share / "store")]
        self.command = self.start_gilnun("run", command)

    def players(self) -> list[Program]:
        """Returns the programs that have browsers and call the model."""
        return self.workers or [self.command]

    def gilnuns(self) -> list[Program]:
        return [self.command, *self.workers]

    def start_gilnun(self, name: str, arguments: list[str]) -> Program:
        return self.start(name, [self.binary, "--no-config", *arguments], {"TMPDIR": str(self.disk)})

    def start(self, name: str, command: list[str], variables: dict[str, str]) -> Program:
        program = Program(command, self.folder / f"{self.prefix}-{name}.log", variables)
        self.started.callback(program.end)
        return program

    def start_temporal(self) -> str:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command = f"temporal server start-dev --headless --ip 127.0.0.1 --port {port}".split()
        command += ["--db-filename", str(self.folder / f"{self.prefix}-temporal.sqlite")]
        command += ["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]
        self.temporal = self.start("temporal", command, {"TEMPORAL_VERSION_CHECK_DISABLED": "1"})
        self.address = f"127.0.0.1:{port}"
        self.wait_for_temporal()
        return self.address

    def wait_for_temporal(self) -> None:
        listing = ["temporal", "workflow", "list", "--address", self.address]
        for _ in range(120):
            if subprocess.run(listing, check=False, capture_output=True).returncode == 0:
                return
            time.sleep(0.5)
        raise SystemExit("Temporal's server did not start")
