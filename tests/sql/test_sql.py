from pathlib import Path

import pytest

from harness.slt import run_file

FILES = sorted(Path(__file__).parent.glob("*.test"))


@pytest.mark.parametrize("cluster", [1, "follower"], ids=["one", "three"], indirect=True)
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_file(cluster, path):
    faults, total = run_file(cluster, path)
    assert total > 0
    if faults:
        pytest.fail("\n".join([f"{len(faults)} of {total} records failed", *faults[:25]]), pytrace=False)
