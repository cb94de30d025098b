"""A fixed set of random graphs. `./dev random` runs any others."""

import sys

import pytest

from harness import ROOT, execute

BATCH = 20
QUICK = range(0, 120, BATCH)
FULL = [pytest.param(first, marks=pytest.mark.full) for first in range(120, 800, BATCH)]


@pytest.mark.parametrize("first", [*QUICK, *FULL])
def test_agree_with_onnxruntime(first, tmp_path):
    campaign = sys.executable, "-m", "random_graphs", first, BATCH, "--output", tmp_path
    summary, *skips = execute(*campaign, cwd=ROOT / "tests").stdout.splitlines()
    if skips:
        pytest.skip(f"{summary}; {skips[0]}")
    assert summary == f"{BATCH} graphs agree, 0 do not"
