"""The vector forms of division and of the transcendental functions, against wider arithmetic."""

import itertools

import numpy as np
import pytest

from harness import model, session

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
CPUS = pytest.mark.parametrize("cpu", [{}, {"cpu": "x86-64"}], ids=["host", "baseline"])
SPECIAL = [0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 3, -3, 1e-42, 3e38, -3e38, np.inf, -np.inf, np.nan]

# Each with NumPy's function, and the most ulp in f32 and in f64.
FUNCTIONS = {
    "Asin": (np.arcsin, 3, None),
    "Acos": (np.arccos, 2, None),
    "Atan": (np.arctan, 2, None),
    "Tan": (np.tan, 1, None),
    "Sinh": (np.sinh, 1, None),
    "Cosh": (np.cosh, 1, None),
    "Asinh": (np.arcsinh, 1, None),
    "Acosh": (np.arccosh, 1, None),
    "Atanh": (np.arctanh, 1, None),
    "Exp": (np.exp, None, 1),
    "Log": (np.log, None, 1),
    "Expm1": (np.expm1, 4, 2),
    "Log1p": (np.log1p, 4, 2),
    "Sin": (np.sin, None, 1),
    "Cos": (np.cos, None, 1),
    "Tanh": (np.tanh, None, 3),
    "Elu": (lambda x: np.where(x < 0, np.expm1(x), x), None, 2),
    "Softplus": (lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))), None, 2),
}


def assert_within(actual, exact, ulps, what):
    rounded = exact.astype(actual.dtype)
    is_plain = np.isfinite(rounded) & (exact != 0)
    np.testing.assert_array_equal(actual[~is_plain], rounded[~is_plain], what)
    assert np.array_equal(np.signbit(actual[exact == 0]), np.signbit(exact[exact == 0])), what
    error = (np.abs(actual - exact) / np.spacing(np.abs(rounded)))[is_plain]
    assert error.max() <= ulps, f"{what} is off by {error.max()} ulp"


@CPUS
@pytest.mark.parametrize(("element", "column"), [("float", 1), ("double", 2)])
def test_functions_are_within_their_bounds(element, column, cpu):
    dtype = np.dtype("float32" if element == "float" else element)
    names = [name for name, row in FUNCTIONS.items() if row[column]]
    outputs = ", ".join(f"{element}[n] y{name}" for name in names)
    nodes = " ".join(f"y{name} = {name}(x)" for name in names)
    engine = session(model(f"g ({element}[n] x) => ({outputs}) {{ {nodes} }}", 29), **cpu)
    rng = np.random.default_rng(0)
    any_bits = np.frombuffer(rng.bytes(20000 * dtype.itemsize), dtype)
    ranges = [rng.uniform(-end, end, 20000) for end in (1e-3, 1, 4, 100, 750, 2e6)]
    near_one = 1 + np.arange(-200, 200) * np.finfo(dtype).eps
    turns = np.arange(1, 600000, 37) * (np.pi / 2)
    x = np.concatenate([SPECIAL, any_bits, *ranges, near_one, turns]).astype(dtype)
    for name, actual in zip(names, engine.run(None, {"x": x}), strict=True):
        assert_within(
            actual, FUNCTIONS[name][0](x.astype(np.longdouble)), FUNCTIONS[name][column], name
        )


@CPUS
def test_powers_and_remainders(cpu):
    graph = """g (float[n] x, float[n] y) => (float[n] p, float[n] r) {
        p = Pow(x, y)
        r = Mod<fmod=1>(x, y)
    }"""
    rng = np.random.default_rng(0)
    pairs = [
        np.transpose(list(itertools.product([*SPECIAL, 2**24 + 2, -(2**23) - 1], repeat=2))),
        np.frombuffer(rng.bytes(160000), np.float32).reshape(2, -1),
        rng.uniform(-30, 30, (2, 20000)),
        rng.integers(-12, 12, (2, 2000)),
        [rng.uniform(0.99, 1.01, 20000), rng.uniform(-9000, 9000, 20000)],
        [rng.uniform(-1e9, 1e9, 20000), rng.uniform(1, 9, 20000)],
    ]
    x, y = np.concatenate(pairs, 1).astype(np.float32)
    power, rest = session(model(graph), **cpu).run(None, {"x": x, "y": y})
    assert_within(power, np.power(x.astype(float), y.astype(float)), 0.51, "Pow")
    assert_within(rest, np.fmod(x, y), 0, "Mod")


@pytest.mark.parametrize("element", ["int8", "uint16", "int32", "uint32", "int64", "uint64"])
def test_integer_quotients_are_exact(element):
    graph = f"""g ({element}[n] x, {element}[n] y) => ({element}[n] q, {element}[n] r) {{
        q = Div(x, y)
        r = Mod<fmod=1>(x, y)
    }}"""
    limits, rng = np.iinfo(element), np.random.default_rng(0)
    edges = [
        limits.min,
        limits.max,
        *(s * 2**b + d for s in (1, -1) for b in (0, 52, 53) for d in (-1, 0, 1)),
    ]
    pairs = list(itertools.product([n for n in edges if limits.min <= n <= limits.max], repeat=2))
    for dropped in range(0, limits.bits, 4):
        x, y = rng.integers(limits.min, limits.max, (2, 64), element)
        divisors = (y >> rng.integers(dropped, limits.bits, 64, element)).tolist()
        pairs += zip((x >> dropped).tolist(), divisors, strict=True)
    quotients = [abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 0 for a, b in pairs]
    x, y = np.array(pairs, element).T.copy()
    q, r = session(model(graph)).run(None, {"x": x, "y": y})
    assert q.tolist() == [n if n <= limits.max else limits.min for n in quotients]
    assert r.tolist() == [a - n * b if b else 0 for (a, b), n in zip(pairs, quotients, strict=True)]


@CPUS
def test_sigmoid(cpu):
    x = np.concatenate([SPECIAL, np.linspace(-120, 120, 200001)]).astype(np.float32)
    (y,) = session(model("g (float[n] x) => (float[n] y) { y = Sigmoid(x) }"), **cpu).run(
        None, {"x": x}
    )
    exact = 1 / (1 + np.exp(-x.astype(float)))
    assert np.array_equal(np.isnan(y), np.isnan(x))
    assert not np.any(np.abs(y - exact) > 1e-38 + exact * 1e-7 * (4 + np.clip(-x, 0, 99)))
    assert set(y[x > 18]) == {1} and set(y[x < -89]) == {0}
