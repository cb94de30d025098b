"""The demo, with and without Hugging Face."""

import os
import sys

import pytest

from harness import ROOT, execute

DEMO = sys.executable, ROOT / "examples" / "demo.py"


def test_demo_offline(tmp_path):
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    printed = execute(*DEMO, env=offline).stdout
    assert "Cannot get" in printed
    assert float(printed.split()[-1]) < 1e-5


@pytest.mark.full
def test_demo_pairs_the_sentences():
    rows = execute(*DEMO).stdout.splitlines()
    for first, second in ("cat", "kitten"), ("bank", "Borrowing"), ("bread", "loaf"):
        assert sum(first in row and second in row for row in rows) == 2
