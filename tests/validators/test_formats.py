"""What gilnun writes for other programs, read by those programs' own code."""

import gzip
import hashlib

import pytest
from harbor.utils.trajectory_validator import TrajectoryValidator
from warcio.archiveiterator import ArchiveIterator


def test_warcio_reads_every_archive_and_its_digests_hold(practice):
    archives = list(practice.glob("episodes/*/network.warc.gz"))
    assert len(archives) == 12
    for archive in archives:
        pages = []
        with archive.open("rb") as file:
            for record in ArchiveIterator(file, check_digests="raise"):
                body = record.content_stream().read()
                if record.rec_type == "response":
                    assert record.digest_checker.passed, archive
                elif record.rec_type == "revisit":
                    digest = record.rec_headers["WARC-Payload-Digest"].removeprefix("sha256:")
                    body = gzip.decompress((practice / "bodies" / f"{digest}.gz").read_bytes())
                    assert hashlib.sha256(body).hexdigest() == digest
                pages.append(body.lower())
        assert any(b"<title>" in page for page in pages), archive


@pytest.mark.usefixtures("practice")
@pytest.mark.parametrize("run", ["practice", "site", "browse", "search-only", "choices", "steps", "import"])
def test_harbor_accepts_every_trajectory(gilnun, folder, run):
    gilnun(f"export {run} --format atif --out atif-{run}")
    trajectories = list(folder.glob(f"atif-{run}/*/trajectory.json"))
    assert len(trajectories) == len(list(folder.glob(f"{run}/episodes/*")))
    for trajectory in trajectories:
        validator = TrajectoryValidator()
        assert validator.validate(trajectory), validator.get_errors()
