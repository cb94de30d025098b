"""The regression models of cases/."""

import onnx
import pytest

from harness import PROVIDERS, ROOT, assert_same, session

CASES = sorted(path.parent for path in (ROOT / "tests" / "cases").glob("*/model.onnx"))


def tensors(folder, prefix):
    protos = map(onnx.load_tensor, sorted(folder.glob(f"{prefix}_*.pb")))
    return [(proto.name, onnx.numpy_helper.to_array(proto)) for proto in protos]


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, provider):
    engine = session(case / "model.onnx", provider=provider)
    data_sets = sorted(case.glob("test_data_set_*"))
    assert data_sets
    for data_set in data_sets:
        outputs = engine.run(None, dict(tensors(data_set, "input")))
        assert_same(outputs, [array for _, array in tensors(data_set, "output")])
