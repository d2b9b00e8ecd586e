"""Runs the real program in a scratch folder. scripts/validate names it in GILNUN."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

RELEASE = Path(__file__).parent.parent / "it/fixtures/format-1"


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """It begins with the runs that the last release wrote."""
    scratch = tmp_path_factory.mktemp("gilnun")
    shutil.copytree(RELEASE, scratch, dirs_exist_ok=True)
    return scratch


@pytest.fixture(scope="session")
def gilnun(folder):
    def run(arguments):
        command = [os.environ["GILNUN"], *arguments.split()]
        environment = os.environ | {"GILNUN_CACHE": str(folder / "cache")}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def practice(gilnun, folder):
    """A new run of the practice web, in a real browser."""
    gilnun("run practice --model reference --limit 12 --jobs 2 --out practice")
    return folder / "practice"
