"""What one node should give, and what is known of each operator's rounding and special values."""

import functools

import numpy as np
import onnx.reference
import onnxruntime
from onnx import helper

from .bounds import Evaluation, compute_bounds, holds_integers, is_exact_sum
from .normalization import NORMALIZATIONS, normalize
from .values import (
    Expectation,
    Rejected,
    convert_type,
    magnitude,
    make_model,
    map_tensors,
    require,
    tensors,
)

# Below this, no order of evaluation overflows, and nor does the square of an error bound.
MAX_INEXACT_MAGNITUDE = 1e15

MOVES = {
    *("Concat", "DepthToSpace", "Expand", "Flatten", "Gather", "GatherElements", "Identity", "Pad"),
    *("Reshape", "ScatterElements", "Shape", "Slice", "SpaceToDepth", "Split", "Squeeze", "Tile"),
    *("Transpose", "Trilu", "Unsqueeze", "Where", "ConstantOfShape", "Cast", "Range", "Compress"),
    *("GatherND", "ScatterND", "ReverseSequence", "ArrayFeatureExtractor", "ConcatFromSequence"),
    *("SequenceAt", "SequenceConstruct", "SequenceErase", "SequenceInsert", "SequenceLength"),
    *("SplitToSequence", "Optional", "OptionalGetElement", "OptionalHasElement", "Imputer"),
}
ARITHMETIC = {"Abs", "Add", "Ceil", "Div", "Floor", "Max", "Min", "Mul", "Neg", "Round", "Sub"}
CHOICES = {"Clip", "GlobalMaxPool", "MaxPool", "ReduceMax", "ReduceMin", "Relu", "Sign", "TopK"}
# These give the same bits in every engine, if their inputs are the same.
EXACT = MOVES | ARITHMETIC | CHOICES | {"Binarizer", "Hardmax", "LabelEncoder", "OneHot", "Unique"}
EXACT |= {"CategoryMapper", "If", "OneHotEncoder", "SequenceMap", "TfIdfVectorizer"}
TREES = {"TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor"}
# These turn a rounding difference into a large one. So does every op from floats to integers.
JUMPS = {"Binarizer", "Ceil", "Floor", "Hardmax", "Round", "Sign", "Unique"}
# No constant may be folded into weights if one of these would see the changed rounding.
PREVENT_FOLDING = {"Cast", "Ceil", "Equal", "Floor", "Greater", "Less", "LessOrEqual", "Round"}
# These may move an f16 tensor through a subgraph's output or a container, which rounds it.
MAY_ROUND = {"If", "Optional", "SequenceConstruct", "SequenceInsert", "SplitToSequence"}
# These do not look at the elements.
BLIND = {"OptionalHasElement", "SequenceLength", "Shape"}

# ONNX or IEEE arithmetic says what these do with NaN, infinities and extreme integers.
# ONNX Runtime follows it:
TOTAL = MOVES | ARITHMETIC | TREES
TOTAL |= {
    *("Equal", "Greater", "Less", "LessOrEqual", "IsInf", "IsNaN", "Mod", "Tanh", "BitwiseAnd"),
    *("BitwiseOr", "BitwiseXor", "Erf", "MatMul", "Gemm", "Conv", "ConvTranspose", "AveragePool"),
    *("GlobalAveragePool", "BatchNormalization", "LayerNormalization", "CumSum", "Sqrt", "Scaler"),
    *("LinearRegressor", "NonZero", "MatMulNBits"),
}
# ONNX Runtime may drop a NaN, stop short of an infinity or saturate, so onnx.reference decides:
BY_REFERENCE = {
    *("ReduceL1", "ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum", "Relu", "Clip"),
    *("ReduceSumSquare", "Softmax", "LogSoftmax", "Sigmoid", "Exp", "Sin", "Cos", "LeakyRelu"),
}
# Neither has an answer for these that does not depend on the order of the elements.
MAX_POOLS = {"GlobalMaxPool", "MaxPool"}
# ONNX Runtime's own long sums drift in f32, so these are evaluated in f64.
LONG_SUMS = {
    *("CumSum", "ReduceL1", "ReduceL2", "ReduceLogSumExp", "ReduceMean", "ReduceSum"),
    *("ReduceSumSquare", "Softmax", "LogSoftmax"),
}

OPTIONS = onnxruntime.SessionOptions()
OPTIONS.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
OPTIONS.intra_op_num_threads, OPTIONS.log_severity_level = 1, 4
OPTIONS.enable_cpu_mem_arena = OPTIONS.enable_mem_pattern = False


def by_onnxruntime(model):
    engine = onnxruntime.InferenceSession(model.SerializeToString(), OPTIONS, enable_fallback=0)
    return lambda feed: engine.run(None, feed)


def by_reference(model):
    engine = onnx.reference.ReferenceEvaluator(model)

    def run(feed):
        with np.errstate(all="ignore"):
            results = engine.run(None, feed)
        results = [np.asarray(each) if isinstance(each, np.generic) else each for each in results]
        return [
            r.astype(object) if isinstance(r, np.ndarray) and r.dtype.kind == "U" else r
            for r in results
        ]

    return run


def letting_nan_win(pool):
    """Pools finite numbers that stand for the special ones, in their order."""
    specials = np.array([-np.inf, np.inf, np.nan])
    stand_ins = {"neginf": -(2.0**120), "posinf": 2.0**120, "nan": 2.0**121}

    def run(feed):
        (y,) = pool({name: np.nan_to_num(x, **stand_ins) for name, x in feed.items()})
        found = [y == number for number in stand_ins.values()]
        return [np.select(found, specials.astype(y.dtype), y)]

    return run


def infer_half_outputs(proto, operands, opset):
    """Whether each output is declared as f16. Rejects a node that does not take its f16 inputs."""
    kind, present = proto.op_type, [value for value in operands if value]
    if kind == "Cast":
        return [proto.attribute[0].i == onnx.TensorProto.FLOAT16]
    if kind in ("If", "SequenceMap"):
        declared = proto.attribute[0].g.output[0].type
        declared = (
            declared.sequence_type.elem_type if declared.HasField("sequence_type") else declared
        )
        return [declared.tensor_type.elem_type == onnx.TensorProto.FLOAT16]
    if kind in ("Loop", "Scan") or not any(value.is_half for value in present):
        return [False] * len(proto.output)
    require(not proto.domain and kind != "QuantizeLinear")
    types = {value.name: value.info().type for value in present}
    try:
        inferred = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(kind, opset), proto, types
        )
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise Rejected from error
    return ["elem_type: 10\n" in str(inferred[name]) for name in proto.output]


class Oracle:
    """Evaluates one node that has no subgraph to round in. It computes f16 in f32."""

    def __init__(self, proto, operands, opset):
        self.kind, self.opset, self.operands = proto.op_type, opset, operands
        self.attributes = {each.name: helper.get_attribute_value(each) for each in proto.attribute}
        self.dtype = operands[0].example.dtype
        self.is_widened = self.kind in LONG_SUMS and self.dtype == np.float32
        # A value that is two operands has two names, so that they can be varied separately.
        self.proto = onnx.NodeProto()
        self.proto.CopyFrom(proto)
        self.proto.input[:] = [name and f"operand_{n}" for n, name in enumerate(proto.input)]
        self.names = [*self.proto.input, *(value.name for value in operands[len(proto.input) :])]
        # A Cast to the same type does not round, in ONNX Runtime either.
        if self.attributes.get("to") == onnx.TensorProto.FLOAT16 and operands[0].is_half:
            self.proto.attribute[0].i = onnx.TensorProto.FLOAT
        for attribute in self.proto.attribute:
            for port in (*attribute.g.input, *attribute.g.output):
                declared = port.type
                if declared.HasField("sequence_type"):
                    declared = declared.sequence_type.elem_type
                if declared.tensor_type.elem_type == onnx.TensorProto.FLOAT16:
                    declared.tensor_type.elem_type = onnx.TensorProto.FLOAT
        # ONNX Runtime has no f64 Conv, and its Gather copies only the first string of each slice.
        self.is_lacking = (self.kind, self.dtype.name) in [
            ("Conv", "float64"),
            ("Gather", "object"),
        ]

    @functools.cached_property
    def model(self):
        def get_type(value):
            dtype = value.example.dtype
            return np.float64 if self.is_widened and dtype == np.float32 else dtype

        pairs = zip(self.names, self.operands, strict=True)
        inputs = [value.info(name=name, dtype=get_type(value)) for name, value in pairs if value]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.proto.output]
        return make_model([self.proto], inputs, outputs, [], self.opset)

    @functools.cached_property
    def ordinary_engine(self):
        return (by_reference if self.is_lacking else by_onnxruntime)(self.model)

    @functools.cached_property
    def special_engine(self):
        """The engine for feeds with NaN, infinities or extreme integers."""
        if self.kind in MAX_POOLS:
            return letting_nan_win(self.ordinary_engine)
        if self.kind in BY_REFERENCE:
            require(self.opset >= 13 or "Softmax" not in self.kind)  # it has only the newer `axis`
            return by_reference(self.model)
        # onnx.reference dilates a filter with zeros, which make NaN of an infinity.
        require(self.kind in TOTAL and not (self.is_lacking and "dilations" in self.attributes))
        return self.ordinary_engine

    def run(self, items, is_special=False):
        """The outputs for these operands."""
        if self.kind == "HardSwish":  # ONNX Runtime rounds the 1/6 to f32 for an f64 input too
            require(not is_special)
            return [np.asarray(items[0] * np.clip(items[0] / 6 + 0.5, 0, 1))]
        if self.is_widened:
            items = [convert_type(item, np.float32, np.float64) for item in items]
        feed = {name: item for name, item in zip(self.names, items, strict=True) if name}
        try:
            results = (self.special_engine if is_special else self.ordinary_engine)(feed)
        except Exception as error:  # ONNX Runtime's exceptions have no other common base
            raise Rejected from error
        if self.kind in NORMALIZATIONS:  # ONNX Runtime loses a row whose mean is large
            results = [normalize(self.kind, self.attributes, *items)]
        if self.kind == "LogSoftmax" and is_special:
            # onnx.reference gives -inf beside one +inf, but NaN beside several.
            largest = items[0].max(self.attributes["axis"], keepdims=True)
            results = [np.where(np.isposinf(largest) & (items[0] < np.inf), -np.inf, results[0])]
        source = np.float64 if self.is_widened else np.float16
        return [convert_type(result, source, np.float32) for result in results]

    @np.errstate(all="ignore")
    def predict(self, operands):
        """The expectations of the outputs, from those of the operands in one feed."""
        present = list(filter(None, operands))
        pairs = zip(operands, self.operands, strict=True)
        is_special = any(each.is_special for each, value in pairs if value and not value.constant)
        items = [each and each.item for each in operands]
        results = self.run(items, is_special)
        is_exact = all(each.is_exact for each in present)
        may_be_folded = any(each.may_be_folded for each in present)
        has_bounds = any(each.bound is not None for each in present)

        def predict_output(index, item):
            if self.kind in BLIND:
                return Expectation(item)
            is_float = all(array.dtype.kind == "f" for array in tensors(item))
            if not is_float or self.kind in JUMPS | TREES:
                require(is_exact and (not may_be_folded or self.kind in PREVENT_FOLDING))
            if not is_float or self.kind in JUMPS or (self.kind in EXACT and not has_bounds):
                return Expectation(item, is_exact=is_exact)
            evaluation = Evaluation(
                self.kind,
                self.attributes,
                self.opset,
                items,
                [each and each.bound for each in operands],
                item,
                lambda varied: self.run(varied, is_special)[index],
            )
            bound = compute_bounds(evaluation)
            require(all(magnitude(array) < MAX_INEXACT_MAGNITUDE for array in tensors(item)))
            if self.kind not in EXACT:
                is_exact_now = is_exact and not may_be_folded and is_exact_sum(evaluation, bound)
                return Expectation(item, bound, is_exact_now)
            is_foldable = self.kind == "Div" or (
                self.kind in ("Add", "Mul", "Sub") and not holds_integers(evaluation, bound)
            )
            return Expectation(item, bound, is_exact, may_be_folded or is_foldable)

        expectations = [predict_output(*pair) for pair in enumerate(results)]
        if self.kind in MAY_ROUND and any(value and value.is_half for value in self.operands):
            return list(map(allow_half_rounding, expectations))
        return expectations


@np.errstate(all="ignore")
def allow_half_rounding(expectation):
    """The expectation of an f16 value that may or may not have been rounded."""
    item, bound = expectation.item, expectation.bound
    if bound is None and all(
        np.array_equal(array, array.astype(np.float16), equal_nan=True) for array in tensors(item)
    ):
        return expectation

    def widen_bound(array, error):
        require(magnitude(np.asarray(abs(array) + error)) <= np.finfo(np.float16).max)
        return np.where(np.isfinite(array), error + (abs(array) + error) * 2**-11 + 2**-25, 0)

    bound = map_tensors(np.zeros_like, item) if bound is None else bound
    return Expectation(item, map_tensors(widen_bound, item, bound), is_exact=False)
