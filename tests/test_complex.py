"""The operators that look inside complex numbers, or need a complex zero."""

import numpy as np
import pytest

from harness import check, model


@pytest.mark.parametrize("kind", ["complex64", "complex128"])
def test_complex_numbers(kind):
    graph = f"""g ({kind}[n] x) => (places, distinct, scanned) {{
        places = NonZero(x)
        distinct = Unique(x)
        scanned = Scan <num_scan_inputs = 1, body = same (v) => (v) {{}}> (x)
    }}"""
    x = np.array([2j, 0, 1 - 1j, 1, 2j, -0.0], kind)
    check(
        model(graph),
        {"x": x},
        {"x": x[:0]},
        expected=lambda feed: [np.array(np.nonzero(feed["x"])), np.unique(feed["x"]), feed["x"]],
    )
