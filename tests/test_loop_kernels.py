"""Each way to arrange the loops of a plain kernel, against NumPy on awkward shapes.

The libraries have guard pages, and must give the same bits with any number of threads.
"""

import numpy as np
import onnx
import pytest

from harness import assert_same, command, model, save, session

TILINGS = pytest.mark.parametrize("tiling", [[], ["--tiling", "neon"]], ids=["host", "neon"])


def values(element, *shape):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.DataType.Value(element.upper()))
    return (
        np.random.default_rng(shape)
        .integers(0, 2 if element == "bool" else 99, shape)
        .astype(dtype)
    )


@pytest.fixture
def check(tmp_path):
    """`cases` are an input's type, the nodes from x# to y#, a reference, and shapes to try."""

    def run(cases, options, rtol=0, **weights):
        inputs = ", ".join(f"{case[0]} x{n}" for n, case in enumerate(cases))
        outputs = ", ".join(f"y{n}" for n in range(len(cases)))
        nodes = "\n".join(case[1].replace("#", str(n)) for n, case in enumerate(cases))
        path = save(model(f"g ({inputs}) => ({outputs}) {{ {nodes} }}", **weights), tmp_path / "m")
        command("compile", path, "-o", tmp_path / "libm.so", "--guard", *options)
        alone, shared = (session(tmp_path / "libm.so", threads) for threads in (1, 7))
        for turn in range(max(len(case[3]) for case in cases)):
            feed = {
                f"x{n}": values(declared.split("[")[0], *shapes[turn % len(shapes)])
                for n, (declared, _, _, shapes) in enumerate(cases)
            }
            results = alone.run(None, feed)
            assert_same(shared.run(None, feed), results, 0, 0)
            for case, x, y in zip(cases, feed.values(), results, strict=True):
                assert_same(y, np.asarray(case[2](x)), rtol, 0)

    return run


@TILINGS
def test_transposes(check, tiling):
    sizes = [(1, 1), (16, 16), (33, 47), (5, 300), (300, 17), (0, 3), (257, 400)]
    cases = [
        (f"{element}[a,b]", "y# = Transpose(x#)", np.transpose, sizes)
        for element in ["bool", "uint8", "float16", "float", "int64"]
    ]
    cases += [
        (
            f"{element}[a,b,{run}]",
            "y# = Transpose<perm=[1,0,2]>(x#)",
            lambda x: x.swapaxes(0, 1),
            [(*s, run) for s in sizes],
        )
        for element, run in [("float", 2), ("uint8", 4), ("uint8", 2), ("float", 3)]
    ]
    cases += [
        (f"{element}[{few},b]", "y# = Transpose(x#)", np.transpose, [(few, b) for _, b in sizes])
        for element, few in [("float", 3), ("uint8", 7), ("int64", 2), ("uint8", 12)]
    ]
    costly = "a# = Add(x#, x#) b# = Mul(a#, x#) c# = Neg(b#) d# = Sub(c#, a#) y# = Transpose(d#)"
    cases += [
        (f"int32[{rows},b]", costly, lambda x: (-2 * x * x - 2 * x).T, shapes)
        for rows, shapes in [("a", sizes), (3, [(3, b) for _, b in sizes])]
    ]
    cases.append(("uint8[40,8]", "y# = Transpose(x#)", np.transpose, [(40, 8)]))
    check(cases, tiling)


@TILINGS
def test_margins_repeats_and_reversals(check, tiling):
    sizes = [(2, 2), (3, 16), (4, 37), (300, 70), (2, 3)]
    cases = [
        (
            f"{element}[a,b]",
            f'y# = Pad<mode="{mode}">(x#, pads)',
            lambda x, mode=mode: np.pad(x, [(1, 0), (5, 18)], mode),
            sizes,
        )
        for element, mode in [("float", "reflect"), ("uint8", "edge"), ("int64", "wrap")]
    ]
    cases += [
        (
            "float[a,b]",
            'y# = Pad<mode="edge">(x#, crop)',
            lambda x: np.pad(x[:, 1:], [(0, 0), (0, 2)], "edge"),
            sizes,
        ),
        (
            "float[a,b]",
            'p# = Pad<mode="wrap">(x#, pads) y# = Slice(p#, seven, twenty, last)',
            lambda x: np.pad(x, [(1, 0), (5, 18)], "wrap")[:, 7:20],
            sizes,
        ),
        ("float[a,b]", "y# = Resize(x#, , scales)", lambda x: x.repeat(2, 0).repeat(3, 1), sizes),
        ("uint8[a,b]", "y# = Slice(x#, last, front, last, last)", lambda x: x[:, ::-1], sizes),
        ("float[a,b]", "y# = Slice(x#, last, front, last, last)", lambda x: x[:, ::-1], sizes),
        ("float[a,b]", "y# = EyeLike<k=-1>(x#)", lambda x: np.eye(*x.shape, -1, x.dtype), sizes),
    ]
    lists = {"pads": [1, 5, 0, 18], "crop": [0, -1, 0, 2], "last": [-1], "front": [-9999]}
    check(cases, tiling, seven=[7], twenty=[20], scales=np.float32([2, 3]), **lists)


@TILINGS
def test_long_reductions(check, tiling):
    columns = [(1, 1), (40, 63), (17, 65), (300, 700), (3, 0)]
    lengths = [(1,), (8191,), (8192,), (8193,), (70001,)]
    images = [(1, 1, 1, 24), (2, 37, 41, 24), (1, 90, 33, 24)]
    cases = [
        ("float[a,b]", "y# = ReduceSum<keepdims=0>(x#, first)", lambda x: x.sum(0), columns),
        ("float[a,b]", "y# = ArgMax<keepdims=0>(x#)", lambda x: x.argmax(0), columns),
        ("float[a,b]", "y# = CumSum(x#, zero)", lambda x: x.cumsum(0), columns),
        ("float[a,b]", "y# = ReduceSum<keepdims=0>(x#)", np.sum, columns),
        ("float[a,128]", "y# = ReduceMin<keepdims=0>(x#, first)", lambda x: x.min(0), [(33, 128)]),
        ("float[n]", "y# = ReduceSum<keepdims=0>(x#)", np.sum, [*lengths, (0,)]),
        ("float[n]", "a# = Neg(x#) y# = ReduceMax<keepdims=0>(a#)", lambda x: (-x).max(), lengths),
        (
            "int64[n]",
            "a# = Add(x#, x#) y# = ReduceMin<keepdims=0>(a#)",
            lambda x: 2 * x.min(),
            lengths,
        ),
        (
            "float[n,h,w,24]",
            "y# = ReduceMean<keepdims=0>(x#, space)",
            lambda x: x.mean((1, 2)),
            images,
        ),
    ]
    check(cases, tiling, 1e-6, first=[0], zero=0, space=[1, 2])


def test_scatters_keep_their_order_within_each_row(check):
    def scattered(x):
        y = x.copy()
        for column in x.T:
            y[np.arange(len(x)), column] = y[np.arange(len(x)), column] + column
        return y

    def replaced(x):
        y = x.copy()
        for position, column in enumerate(x.T):
            y[np.arange(len(x)), column] = x[:, : position + 1].sum(1)
        return y

    sizes = [(1, 99), (700, 130)]
    cases = [
        (
            "int64[a,b]",
            'y# = ScatterElements<axis=1, reduction="add">(x#, x#, x#)',
            scattered,
            sizes,
        ),
        (
            "int64[a,b]",
            "s# = CumSum(x#, one) y# = ScatterElements<axis=1>(x#, x#, s#)",
            replaced,
            sizes,
        ),
    ]
    check(cases, [], one=1)
