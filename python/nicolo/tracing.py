"""Records the eager calls that a function makes as one graph, which is compiled as a whole."""

import contextlib
import contextvars
import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np
import numpy.typing as npt

import nicolo
from nicolo import compiler, values
from nicolo._native import Library
from nicolo.compiler import CompileOptions, Serialised
from nicolo.errors import CompileError, TraceError, UnsupportedValue
from nicolo.graph import Graph, type_of
from nicolo.types import Signature, ValueType, dtype_of

CURRENT: contextvars.ContextVar["Trace | None"] = contextvars.ContextVar("trace", default=None)


def as_array(value: Any) -> npt.NDArray[Any]:
    """Python's floats become float32, as ONNX's attributes are."""
    array = values.array_of(list(value) if isinstance(value, tuple) else value)
    is_python_float = array.dtype == np.float64 and isinstance(value, float | list | tuple)
    return array.astype(np.float32) if is_python_float and not hasattr(value, "dtype") else array


class Trace:
    """One recording of a function, for the types and ranks of its arguments."""

    def __init__(self, name: str, options: CompileOptions) -> None:
        self.graph = Graph(name, options)
        self.examples: dict[str, ValueType] = {}
        self.fixes_shapes = False
        self.outputs: list[str] = []
        self.structure: Any = None
        """The function's result, with a position among `outputs` in the place of each value."""

    def add_argument(self, name: str, array: npt.NDArray[Any]) -> "Value":
        name = self.graph.add_input(name, type_of(array))
        self.examples[name] = type_of(array, fixed=True)
        return Value(self, name, array)

    def use_kernels(self, options: CompileOptions) -> None:
        """Takes on the manifests that a call names."""
        manifests = dict.fromkeys(self.graph.options.manifests() + options.manifests())
        self.graph.options = dataclasses.replace(self.graph.options, kernels=[*manifests])

    def name_of(self, value: Any) -> str:
        if CURRENT.get() is not self or (isinstance(value, Value) and value.trace is not self):
            raise TraceError("a traced value is used outside the call that traced it")
        if isinstance(value, Value):
            return value.name
        if isinstance(value, list):
            sequence = "ai.onnx", "SequenceConstruct", 11
            items = [self.name_of(item) for item in value]
            return self.graph.add_node(sequence, items, [], ["sequence"])[0]
        return self.graph.add_constant(value)

    def finish(self, result: Any) -> None:
        self.structure = _map_leaves(result, self._add_output)

    def _add_output(self, value: Any) -> int:
        name = self.name_of(value if isinstance(value, Value) else as_array(value))
        # A graph's outputs must differ from one another, and read better apart from its inputs.
        self.outputs += self.graph.add_node(("ai.onnx", "Identity", 21), [name], [], ["output"])
        return len(self.outputs) - 1

    def infer(self, name: str) -> ValueType:
        annotated = Serialised(self.annotate([name]), {})
        return Signature.from_json(compiler.inspect(annotated, CompileOptions())).outputs[0][1]

    def annotate(self, outputs: list[str]) -> bytes:
        graph = self.graph
        model: bytes = self.build(
            lambda inputs: compiler.annotate(graph.serialise(outputs, inputs), graph.options)
        )
        return model

    def export(self) -> bytes:
        """In the oldest opset that will do, since other engines lag behind the newest."""
        newest = self.annotate(self.outputs)
        inputs = self.examples if self.fixes_shapes else None
        for opset in self.graph.older_opsets():
            with contextlib.suppress(CompileError):
                model = self.graph.serialise(self.outputs, inputs, opset)
                return compiler.annotate(model, self.graph.options, check=True)
        return newest

    def build(self, action: Callable[[Any], Any]) -> Any:
        """Gives `action` dynamic inputs, unless the graph cannot be compiled without sizes."""
        if not self.fixes_shapes:
            try:
                return action(None)
            except CompileError:
                self.fixes_shapes = True
        return action(self.examples)

    @functools.cached_property
    def library(self) -> Library:
        library: Library = self.build(functools.partial(self.graph.compile, self.outputs))
        return library

    def shortcut(self) -> Callable[[tuple[Any, ...]], Any] | None:
        """Calls the library without Python's help, if the result is one value or a flat tuple."""
        is_tuple = type(self.structure) is tuple
        if self.structure != (tuple(range(len(self.outputs))) if is_tuple else 0):
            return None
        return functools.partial(self.library.run_if_fits, is_tuple)


def _map_leaves(tree: Any, function: Callable[[Any], Any]) -> Any:
    if isinstance(tree, dict):
        return {key: _map_leaves(item, function) for key, item in tree.items()}
    if isinstance(tree, list | tuple):
        items = [_map_leaves(item, function) for item in tree]
        return getattr(type(tree), "_make", type(tree))(items)
    return None if tree is None else function(tree)


def _binary(name: str, reflected: bool = False) -> Callable[["Value", Any], Any]:
    def method(self: "Value", other: Any) -> Any:
        return _ARITHMETIC.get(name, _plain(name))(*((other, self) if reflected else (self, other)))

    return method


def _plain(name: str) -> Callable[..., Any]:
    return lambda *inputs: nicolo.ops.call(name, inputs)


def _dtype_among(*operands: Any) -> np.dtype[Any]:
    return next(operand.dtype for operand in operands if isinstance(operand, Value))


def _is_integer(*operands: Any) -> bool:
    return "int" in _dtype_among(*operands).name


def _divide(a: Any, b: Any) -> Any:
    if _is_integer(a, b):
        raise TraceError("`/` needs floats: cast the integers, or use `//`")
    return nicolo.ops.div(a, b)


def _remainder(a: Any, b: Any) -> Any:
    """With the sign of the divisor, as in Python."""
    ops = nicolo.ops
    if _is_integer(a, b):
        return ops.mod(a, b)
    rest: Any = ops.mod(a, b, fmod=1)
    return ops.where((rest * ops.sign(ops.cast_like(b, rest))) < 0, rest + b, rest)


def _floor_divide(a: Any, b: Any) -> Any:
    quotient = nicolo.ops.div(nicolo.ops.sub(a, _remainder(a, b)), b)
    return quotient if _is_integer(a, b) else nicolo.ops.round(quotient)


def _logical(name: str) -> Callable[..., Any]:
    return lambda *inputs: nicolo.ops.call(
        name if _dtype_among(*inputs) == np.bool_ else f"Bitwise{name}", inputs
    )


# Where Python's operator is not simply ONNX's of that name.
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "Div": _divide,
    "FloorDiv": _floor_divide,
    "Mod": _remainder,
    "NotEqual": lambda a, b: nicolo.ops.not_(nicolo.ops.equal(a, b)),
    **{name: _logical(name) for name in ("And", "Or", "Xor")},
}


class Value:
    """What a traced function gets and makes in the place of an array."""

    __array_ufunc__ = None  # So that `array + value` comes here.

    def __init__(self, trace: Trace, name: str, like: Any = None) -> None:
        """`like` has the same element type."""
        self.trace, self.name = trace, name
        self._like: Value | np.dtype[Any] | None = None
        if isinstance(like, Value):
            self._like = like if like._like is None else like._like
        elif isinstance(like, np.ndarray):
            self._like = like.dtype

    @property
    def dtype(self) -> np.dtype[Any]:
        if self._like is None:
            self._like = dtype_of(self._tensor_type().element)
        return self._like.dtype if isinstance(self._like, Value) else self._like

    @property
    def ndim(self) -> int:
        return len(self._tensor_type().shape or [])

    @property
    def shape(self) -> tuple[int, ...]:
        """Reading it makes the function be traced and compiled anew for each shape."""
        self.trace.fixes_shapes = True
        sizes = self._tensor_type().shape or []
        if None in sizes:
            raise TraceError(f"the shape of {self!r} depends on data; use ops.shape")
        return tuple(size for size in sizes if isinstance(size, int))

    def _tensor_type(self) -> ValueType:
        declared = self.trace.infer(self.name)
        if declared.shape is None:
            raise TraceError(f"{self!r} is a {declared}, and no tensor of a known rank")
        return declared

    @property
    def T(self) -> Any:
        return nicolo.ops.transpose(self)

    def astype(self, dtype: npt.DTypeLike) -> Any:
        return nicolo.ops.cast(self, to=np.dtype(dtype))

    def __repr__(self) -> str:
        return f"<traced value '{self.name}'>"

    def __bool__(self) -> NoReturn:
        raise TraceError(
            f"cannot branch on {self!r}: a trace does not know its contents; use ops.where"
        )

    def _refuse(self, *arguments: object, **keywords: object) -> NoReturn:
        raise TraceError(
            f"cannot read the contents of {self!r} during a trace; use the functions of nicolo.ops"
        )

    __array__ = __float__ = __int__ = __index__ = __getitem__ = __len__ = _refuse

    def __iter__(self) -> Iterator[Any]:
        self._refuse()

    def __neg__(self) -> Any:
        return nicolo.ops.neg(self)

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return nicolo.ops.abs(self)

    def __invert__(self) -> Any:
        return _logical("Not")(self)

    __add__, __radd__ = _binary("Add"), _binary("Add", True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", True)
    __floordiv__, __rfloordiv__ = _binary("FloorDiv"), _binary("FloorDiv", True)
    __mod__, __rmod__ = _binary("Mod"), _binary("Mod", True)
    __pow__, __rpow__ = _binary("Pow"), _binary("Pow", True)
    __matmul__, __rmatmul__ = _binary("MatMul"), _binary("MatMul", True)
    __and__, __rand__ = _binary("And"), _binary("And", True)
    __or__, __ror__ = _binary("Or"), _binary("Or", True)
    __xor__, __rxor__ = _binary("Xor"), _binary("Xor", True)
    __lt__, __le__ = _binary("Less"), _binary("LessOrEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterOrEqual")
    __eq__, __ne__ = _binary("Equal"), _binary("NotEqual")
    __hash__ = object.__hash__


class TracedFunction:
    """The result of `trace`."""

    def __init__(self, function: Callable[..., Any], options: CompileOptions) -> None:
        functools.update_wrapper(self, function)
        self._function, self._options = function, options
        self._traces: dict[object, list[Trace]] = {}
        self._latest: Trace | None = None
        self._shortcut: Callable[[tuple[Any, ...]], Any] | None = None
        """Runs the latest trace, if that takes only arrays. Returns None for other arguments."""

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if CURRENT.get():  # It becomes part of its caller's graph.
            return self._function(*arguments, **keywords)
        if self._shortcut and not keywords and (result := self._shortcut(arguments)) is not None:
            return result
        trace, arrays = self._trace_for(arguments, keywords)
        outputs = trace.library.run(dict(zip(trace.examples, arrays, strict=True)))
        if not keywords and all(type(argument) is np.ndarray for argument in arguments):
            self._shortcut = trace.shortcut()
        return _map_leaves(trace.structure, outputs.__getitem__)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """As a method, it has traces for each instance, whose arrays are their constants."""
        if instance is None:
            return self
        bound = TracedFunction(self._function.__get__(instance, owner), self._options)
        return vars(instance).setdefault(f"_traced_{id(self)}", bound)

    def __reduce__(self) -> Any:
        is_decorator = getattr(inspect.getmodule(self._function), self._name(), None) is self
        return self._name() if is_decorator else (TracedFunction, (self._function, self._options))

    def to_onnx(self, *arguments: Any, **keywords: Any) -> bytes:
        """The serialised model for these arguments, or else for those of the latest call."""
        trace = self._latest
        if arguments or keywords or not trace:
            try:
                inspect.signature(self._function).bind(*arguments, **keywords)
            except TypeError as error:
                raise TraceError(
                    f"to_onnx needs example arguments or a call first: {error}"
                ) from None
            trace, _ = self._trace_for(arguments, keywords)
        return trace.export()

    def _name(self) -> str:
        return str(getattr(self._function, "__name__", "traced"))

    def _trace_for(
        self, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> tuple[Trace, list[npt.NDArray[Any]]]:
        arrays: list[npt.NDArray[Any]] = []
        key = _describe(arguments, arrays), _describe(keywords, arrays) if keywords else ()
        try:
            known = self._traces.setdefault(key, [])
        except TypeError as error:
            raise UnsupportedValue(
                f"{self._name()}: an argument is no array, and {error}"
            ) from None
        for trace in known:
            shapes = (example.shape for example in trace.examples.values())
            if not trace.fixes_shapes or [*shapes] == [list(array.shape) for array in arrays]:
                break
        else:
            trace = self._record(arguments, keywords)
            known.append(trace)
        self._latest, self._shortcut = trace, None
        return trace, arrays

    def _record(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Trace:
        trace = Trace(self._name(), self._options)

        def stand_in(name: str, argument: Any) -> Any:
            return _map_leaves(
                argument,
                lambda leaf: trace.add_argument(name, as_array(leaf)) if _is_tensor(leaf) else leaf,
            )

        parameters = inspect.signature(self._function).parameters.values()
        names = [p.name for p in parameters if p.kind <= p.VAR_POSITIONAL] or ["input"]
        positional = [stand_in(names[min(i, len(names) - 1)], a) for i, a in enumerate(arguments)]
        named = {name: stand_in(name, argument) for name, argument in keywords.items()}
        token = CURRENT.set(trace)
        try:
            trace.finish(self._function(*positional, **named))
        finally:
            CURRENT.reset(token)
        if not trace.outputs:
            raise TraceError(f"{self._name()} returns no array")
        return trace


def _is_tensor(value: object) -> bool:
    return not isinstance(value, type) and (
        hasattr(value, "__array__") or hasattr(value, "__dlpack__")
    )


def _describe(argument: Any, arrays: list[npt.NDArray[Any]]) -> Any:
    """What a trace depends on. The arrays that it finds go into `arrays`."""
    if isinstance(argument, list | tuple):
        return type(argument), *[_describe(item, arrays) for item in argument]
    if isinstance(argument, dict):
        return dict, *[(key, _describe(item, arrays)) for key, item in argument.items()]
    if not _is_tensor(argument):
        return type(argument), repr(argument) if isinstance(argument, float) else argument
    array = argument if type(argument) is np.ndarray else as_array(argument)
    arrays.append(array)
    return array.dtype, array.ndim


def trace(function: Callable[..., Any], **options: Any) -> TracedFunction:
    """Makes a function that runs the eager calls of `function` as one compiled graph.

    Its array arguments are the graph's inputs. It is traced again for each new combination of their
    element types and ranks, and of the values of its other arguments. The keywords are the fields
    of CompileOptions.
    """
    return TracedFunction(function, CompileOptions(**options))
