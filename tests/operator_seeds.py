"""Valid nodes with inputs for every operator: the backend suite's, and more where it has none."""

import functools
import re
import warnings
from dataclasses import dataclass

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

TREE = """nodes_treeids=[0], nodes_nodeids=[0], nodes_featureids=[0], nodes_values=[0.0],
    nodes_modes=["LEAF"], nodes_truenodeids=[0], nodes_falsenodeids=[0]"""
LEAVES = "class_treeids=[0], class_nodeids=[0], class_ids=[0], class_weights=[1.0]"
TARGETS = LEAVES.replace("class", "target")
WEIGHTS = "coefficients=[1.0, 2.0, 3.0, 4.0]"
SVM = f"{WEIGHTS}, rho=[0.0, 0.0]"
BYTES, SCALED = "uint8[1,2,4,4]", "float[], uint8[]"
QUANTIZED = f"{BYTES}, {SCALED}"
WINDOWS = "Blackman", "Hamming", "Hann"
SAME_WIDTH = [
    "int2 uint2",
    "int4 uint4 float4e2m1",
    "bool int8 uint8 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz float8e8m0",
    "int16 uint16 float16 bfloat16",
    "int32 uint32 float",
    "int64 uint64 double complex64",
    "complex128",
]

# Each is an operator, its attributes, its inputs and, unless it is 1, the number of its outputs. An
# input is a type and a shape, full of ones or of the given value; `-` is one that is left out.
WRITTEN = {
    "ai.onnx": [
        "Bernoulli <dtype=1> (float[2])",
        *(
            f"BitCast <to={onnx.TensorProto.DataType.Value(to.upper())}> ({kind}[2])"
            for kinds in map(str.split, SAME_WIDTH)
            for kind, to in zip(kinds, kinds[1:] + kinds[:1], strict=True)
        ),
        *(f"{name}Window <output_datatype=1> (int32[]=4)" for name in WINDOWS),
        "Cast <to=1> (float[2])",
        "ConcatFromSequence <axis=0> (seq float[2])",
        "Constant <value=float[1] {1}> ()",
        "DFT (float[1,4,1], int64[]=4)",
        "DequantizeLinear <output_dtype=1> (int8[2], float[])",
        "GRU <hidden_size=2> (float[2,1,3], float[1,6,3], float[1,6,2], -, int32[1])",
        "RNN <hidden_size=2> (float[2,1,3], float[1,2,3], float[1,2,2], -, int32[1])",
        'GridSample <mode="nearest"> (float[1,1,2,2], float[1,2,2,2])',
        "MelWeightMatrix <output_datatype=1> (int32[]=2, int32[]=16, int32[]=8000, float[]=0,"
        " float[]=4000)",
        f"QLinearConv ({QUANTIZED}, {QUANTIZED}, {SCALED}, int32[1])",
        'TfIdfVectorizer <mode="TF", min_gram_length=1, max_gram_length=1, max_skip_count=0,'
        ' ngram_counts=[0], ngram_indexes=[0], pool_strings=["a b"]> (string[2])',
        "GlobalLpPool (float[1,2,3,3])",
        "LayerNormalization (float[2,4], float[4]) 3",
        "LayerNormalization <stash_type=16> (float[2,4], float[4]) 3",
        "If <then_branch=a () => (x1) {}, else_branch=b () => (x1) {}> (bool[], ^float[2])",
        "Loop <body=g (i, c, v) => (c, v) {}> (int64[], bool[], float[2])",
        "MaxRoiPool <pooled_shape=[1, 1]> (float[1,1,3,3], float[1,5]=0)",
        "Multinomial <dtype=6> (float[1,3])",
        "Optional (float[2])",
        "OptionalGetElement (float[2])",
        "OptionalHasElement (float[2])",
        "Pack <bits=2, output_type=2> (uint8[5])",
        "RandomNormal <shape=[2], dtype=1> ()",
        "RandomNormalLike <dtype=1> (float[2])",
        "RandomUniform <shape=[2], dtype=1> ()",
        "RandomUniformLike <dtype=1> (float[2])",
        "Scan <num_scan_inputs=1, body=g (v) => (v) {}> (float[2,2])",
        "SequenceAt (seq float[2], int64[]=0)",
        "SequenceConstruct (float[2], float[2])",
        "SequenceEmpty <dtype=1> ()",
        "SequenceErase (seq float[2], int64[]=0)",
        "SequenceLength (seq float[2])",
        "SequenceMap <body=g (v, w) => (v) {}> (seq float[2], float[2])",
        "SimplifiedLayerNormalization (float[2,4], float[4]) 2",
        "SimplifiedLayerNormalization <stash_type=11> (float[2,4], float[4]) 2",
    ],
    "ai.onnx.ml": [
        *(f'CastMap <cast_to="TO_{to}"> (map float[])' for to in ("FLOAT", "INT64", "STRING")),
        'CategoryMapper <cats_int64s=[1], cats_strings=["a"]> (int64[2])',
        "DictVectorizer <int64_vocabulary=[1]> (map float[])",
        'DictVectorizer <string_vocabulary=["1"]> (map float[])',
        "FeatureVectorizer <inputdimensions=[2]> (float[1,2])",
        "Imputer <imputed_value_floats=[1.0]> (float[1,2])",
        "Imputer <imputed_value_int64s=[1]> (int64[1,2])",
        *(
            f"LabelEncoder <keys_tensor={kind}[1] {{1}}, values_tensor={kind}[1] {{2}},"
            f" default_tensor={kind}[1] {{0}}> ({kind}[2])"
            for kind in ("float", "double", "int16", "int32", "int64")
        ),
        'LabelEncoder <keys_strings=["a"], values_strings=["b"]> (string[2])',
        f"LinearClassifier <{WEIGHTS}, classlabels_ints=[0, 1]> (float[1,2]) 2",
        f'LinearClassifier <{WEIGHTS}, classlabels_strings=["a", "b"]> (float[1,2]) 2',
        f"LinearRegressor <{WEIGHTS}> (float[1,4])",
        "Normalizer (float[1,2])",
        "OneHotEncoder <cats_int64s=[1]> (int64[2])",
        'OneHotEncoder <cats_strings=["a"]> (string[2])',
        f"SVMClassifier <{SVM}, classlabels_ints=[0, 1]> (float[1,2]) 2",
        f'SVMClassifier <{SVM}, classlabels_strings=["a", "b"]> (float[1,2]) 2',
        f"SVMRegressor <{WEIGHTS}, rho=[0.0]> (float[1,4])",
        "Scaler <scale=[2.0], offset=[1.0]> (float[1,2])",
        f"TreeEnsembleClassifier <{TREE}, {LEAVES}, classlabels_int64s=[0, 1]> (float[1,2]) 2",
        f'TreeEnsembleClassifier <{TREE}, {LEAVES}, classlabels_strings=["a", "b"]> (float[1,2]) 2',
        f"TreeEnsembleRegressor <{TREE}, {TARGETS}, n_targets=1> (float[1,2])",
        "ZipMap <classlabels_int64s=[1]> (float[1,1])",
        'ZipMap <classlabels_strings=["a"]> (float[1,1])',
    ],
    "com.microsoft": [
        "Attention <num_heads=2> (float[1,2,4], float[4,12], float[12], int32[1])",
        "BiasGelu (float[2,4], float[4])",
        "DequantizeLinear (int8[2], float[])",
        "DynamicQuantizeLSTM <hidden_size=2> (float[2,1,3], int8[1,3,8], int8[1,2,8], -, int32[1],"
        " -, -, -, float[1], int8[1], float[1], int8[1])",
        "DynamicQuantizeMatMul (float[2,3], int8[3,2], float[])",
        "EmbedLayerNormalization (int32[1,2], -, float[3,4], float[3,4], -, float[4], float[4])",
        "FastGelu (float[2,4], float[4])",
        'FusedConv <activation="Relu"> (float[1,2,4,4], float[2,2,3,3])',
        "FusedGemm (float[2,3], float[3,2])",
        "FusedMatMul (float[2,3], float[3,2])",
        "GatherBlockQuantized <block_size=16> (int4[2,16], int64[1], float[2,1])",
        "GatherBlockQuantized <block_size=16, bits=8> (uint8[2,16], int64[1], float[2,1])",
        "Gelu (float[2])",
        "GroupQueryAttention <num_heads=2, kv_num_heads=1> (float[1,1,16], float[1,1,8],"
        " float[1,1,8], float[1,1,1,8], float[1,1,1,8], int32[1], int32[]=2) 3",
        "MatMulIntegerToFloat (uint8[2,3], int8[3,2], float[], float[])",
        "MatMulNBits <K=16, N=2, block_size=16> (float[1,16], uint8[2,1,8], float[2], float[2])",
        "MatMulNBits <K=16, N=2, block_size=16> (float[1,16], uint8[2,1,8], float[2], uint8[2],"
        " int32[16]=0)",
        "MultiHeadAttention <num_heads=2> (float[1,2,4], float[1,2,4], float[1,2,4], -,"
        " int32[1]) 4",
        "QAttention <num_heads=2> (uint8[1,2,4], int8[4,12], float[12], float[], float[],"
        " int32[1])",
        f"QGemm (uint8[2,3], {SCALED}, uint8[3,2], {SCALED}, int32[2])",
        f"QGemm (uint8[2,3], {SCALED}, uint8[3,2], {SCALED}, int32[2], {SCALED})",
        f"QLinearAdd ({QUANTIZED}, {QUANTIZED}, {SCALED})",
        f"QLinearAveragePool <kernel_shape=[2, 2]> ({QUANTIZED}, {SCALED})",
        f"QLinearConcat <axis=0> ({SCALED}, {QUANTIZED})",
        f"QLinearConv ({QUANTIZED}, {QUANTIZED}, {SCALED}, int32[1])",
        f"QLinearGlobalAveragePool ({QUANTIZED}, {SCALED})",
        f"QLinearLeakyRelu ({QUANTIZED}, {SCALED})",
        f"QLinearMul ({QUANTIZED}, {QUANTIZED}, {SCALED})",
        f"QLinearReduceMean <axes=[1], keepdims=1> ({QUANTIZED}, {SCALED})",
        f"QLinearSigmoid ({QUANTIZED}, {SCALED})",
        f"QLinearSoftmax <opset=13> ({QUANTIZED}, {SCALED})",
        f"QLinearWhere (bool[4], {QUANTIZED}, {QUANTIZED}, {SCALED})",
        f"QuantizeLinear (float[2], {SCALED})",
        "QuickGelu (float[2])",
        "RotaryEmbedding (float[1,1,2,4], int64[1,2], float[2,2], float[2,2])",
        "SkipLayerNormalization (float[1,2,4], float[1,2,4], float[4]) 4",
        "SkipSimplifiedLayerNormalization (float[1,2,4], float[1,2,4], float[4]) 4",
        'Tokenizer <mark=0, mincharnum=1, pad_value="#", separators=[" "]> (string[2])',
    ],
}


@dataclass
class Seed:
    node: onnx.NodeProto
    values: dict  # by name, with those that a subgraph captures
    is_written: bool = False


def parse(domain, text):
    head, arguments, count = re.fullmatch(r"(.*) \((.*)\) ?(\d?)", text, re.DOTALL).groups()
    node = onnx.parser.parse_node(f"y0 = {head} ()")
    node.domain = "" if domain == "ai.onnx" else domain
    node.output.extend(f"y{i}" for i in range(1, int(count or 1)))
    values = {}
    for position, argument in enumerate(filter(None, arguments.split(", "))):
        if argument == "-":
            node.input.append("")
            continue
        pattern = r"(\^|seq |map |)(\w+)\[(.*)\]=?(.*)"
        kind, element, dims, fill = re.fullmatch(pattern, argument).groups()
        dtype = onnx.helper.tensor_dtype_to_np_dtype(
            onnx.TensorProto.DataType.Value(element.upper())
        )
        shape = [int(dim) for dim in dims.split(",") if dim]
        value = np.full(shape, "a b" if element == "string" else int(fill or 1), dtype)
        values[f"x{position}"] = {"seq ": [value, value], "map ": {1: 1.0}}.get(kind, value)
        if kind != "^":  # which marks a captured value
            node.input.append(f"x{position}")
    return Seed(node, values, is_written=True)


def as_value(given):
    if isinstance(given, onnx.TensorProto):
        return onnx.numpy_helper.to_array(given)
    return list(map(as_value, given)) if isinstance(given, list) else np.asarray(given)


@functools.cache
def all_seeds():
    seeds = [parse(domain, text) for domain, texts in WRITTEN.items() for text in texts]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Making the expected values overflows on purpose.
        cases = [case for case in collect_testcases(None) if len(case.model.graph.node) == 1]
    for case in cases:
        inputs = case.data_sets[0][0]
        if not any(value is None or (isinstance(value, list) and not value) for value in inputs):
            names = [value.name for value in case.model.graph.input]
            values = dict(zip(names, map(as_value, inputs), strict=True))
            seeds.append(Seed(case.model.graph.node[0], values))
    return seeds


def seeds_of(domain, name):
    """The written ones come first."""
    key = domain, name
    return [s for s in all_seeds() if (s.node.domain or "ai.onnx", s.node.op_type) == key]
