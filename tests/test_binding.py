"""IOBinding and OrtValue: packed buffers, and outputs that later runs reuse."""

import ctypes

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest

import nicolo
from harness import assert_same, model, session

INT4 = onnx.TensorProto.INT4
NEGATE = model("g (float[n] x) => (float[n] y) { y = Neg(x) }").SerializeToString()
NEGATE_INT4 = model(
    """g (int4[n] x) => (int4[n] y) {
        real = DequantizeLinear(x, scale)
        negated = Neg(real)
        y = QuantizeLinear<output_dtype = 22>(negated, scale)
    }""",
    scale=np.float32(1),
).SerializeToString()


@pytest.fixture(params=[nicolo, onnxruntime], ids=["nicolo", "onnxruntime"])
def ort(request):
    return request.param


@pytest.mark.parametrize(("count", "expected"), [(4, "efcdeeee"), (3, "ef0deeee")])
def test_int4_at_an_address_is_packed(ort, count, expected):
    engine = ort.InferenceSession(NEGATE_INT4)
    binding = engine.io_binding()
    source, destination = np.zeros(4, np.uint8), np.uint8([0, 0, 0xEE, 0xEE])
    binding.bind_input("x", "cpu", 0, INT4, [count], source.ctypes.data)
    binding.bind_output("y", "cpu", 0, INT4, [count], destination.ctypes.data)
    source[:] = 0x21, 0x43, 0x55, 0x55
    engine.run_with_iobinding(binding)
    assert destination.tobytes().hex() == expected


def test_int4_ortvalues_are_packed(ort):
    engine = ort.InferenceSession(NEGATE_INT4)
    source = np.uint8([0x21, 0x43, 0x55, 0x55])
    x = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(source, INT4)
    (y,) = engine.run_with_ort_values(["y"], {"x": x})
    allocated = ort.OrtValue.ortvalue_from_shape_and_type([4], INT4)
    for value in x, y, allocated:
        assert (value.shape(), value.data_type()) == ([4], "tensor(int4)")
        assert value.tensor_size_in_bytes() == 2
    binding = engine.io_binding()
    binding.bind_input("x", "cpu", 0, INT4, [4], y.data_ptr())
    binding.bind_ortvalue_output("y", allocated)
    engine.run_with_iobinding(binding)
    assert ctypes.string_at(allocated.data_ptr(), 2) == bytes([0x21, 0x43])


@pytest.mark.parametrize("element", nicolo.packing.PACKED_BITS)
@pytest.mark.parametrize("shape", [(), (0,), (3, 3)])
def test_packed_layout_is_that_of_onnx(element, shape):
    dtype = nicolo.types.dtype_of(element)
    array = np.asarray(np.arange(np.prod(shape, dtype=int)).reshape(shape) % 3 + 1).astype(dtype)
    value = nicolo.OrtValue.ortvalue_from_shape_and_type(shape, element)
    value.update_inplace(array)
    packed = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    assert packed == onnx.numpy_helper.from_array(array).raw_data
    assert_same(value.numpy(), array)


def test_address_of_unpacked_int4_is_refused():
    array = np.zeros(4, ml_dtypes.int4)
    binding = session(NEGATE_INT4).io_binding()
    with pytest.raises(nicolo.InvalidArgument, match="ambiguous"):
        binding.bind_output("y", "cpu", 0, array.dtype, [4], array.ctypes.data)
    with pytest.raises(nicolo.InvalidArgument, match="no address of packed elements"):
        nicolo.OrtValue.ortvalue_from_numpy(array).data_ptr()


def run_bound(engine, binding, values):
    binding.bind_cpu_input("x", np.float32(values))
    engine.run_with_iobinding(binding)


def test_returned_output_receives_the_next_result(ort):
    engine = ort.InferenceSession(NEGATE)
    binding = engine.io_binding()
    binding.bind_output("y")
    run_bound(engine, binding, [1, 2])
    (output,), (copy,) = binding.get_outputs(), binding.copy_outputs_to_cpu()
    view = output.numpy()
    for values in [3, 4], [5, 6]:
        run_bound(engine, binding, values)
        assert output.numpy().tolist() == view.tolist() == [-value for value in values]
    binding.bind_output("y")
    run_bound(engine, binding, [7, 8])
    assert (copy.tolist(), view.tolist()) == ([-1, -2], [-5, -6])


def test_result_of_another_shape_gets_a_new_output():
    engine = session(NEGATE)
    binding = engine.io_binding()
    binding.bind_output("y")
    run_bound(engine, binding, [1, 2])
    (first,) = binding.get_outputs()
    run_bound(engine, binding, [3])
    assert (first.numpy().tolist(), binding.get_outputs()[0].numpy().tolist()) == ([-1, -2], [-3])
