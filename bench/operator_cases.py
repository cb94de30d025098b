"""The cases of the operator benchmark, in the notation of operator_models.py.

A large input should take ONNX Runtime about 0.3 to 3 ms.
"""

import numpy as np

from operator_models import WORDS, Case

FLAT = "[2:1024,1024]"  # for what is as fast as memory
SHORT = "[2:256,768]"  # for what computes more
IMAGE = "[1:2,64,6:96,6:96]"
TOKENS = "[1:2,4:256,768]"
X, IMAGES, STATES = f"f32{FLAT}", f"f32{IMAGE}", f"f32{TOKENS}"
ROW, CHANNEL = "$f32[768]", "$f32[64]=0.5..2"
U8, I8 = "0.05, $u8[]=64", "0.02, $i8[]=0"  # a scale and a zero point
BYTES, BYTE_IMAGES = f"u8{FLAT}, {U8}", f"u8{IMAGE}, {U8}"
PADDED = "pads=[1,1,1,1]"
HEADS = "f32[1:2,8,4:128,64]"


def each(names: str, *forms: str) -> list[str]:
    return [f"{name} {form}" for name in names.split() for form in forms]


def typed(types: str, form: str) -> list[str]:
    """`form` with each of the types in place of T."""
    return [form.replace("T[", f"{element}[") for element in types.split()]


def floats(count: int) -> str:
    return str(np.random.default_rng(count).uniform(-1, 1, count).round(4).tolist())


def words(count: int) -> str:
    return str(WORDS[:count].tolist()).replace("'", '"')


def numbers(count: int) -> str:
    return str(list(range(count)))


ELEMENTWISE = [
    *each("Abs Neg Relu Sign", *typed("f32 i32", f"(T{FLAT})")),
    *each("Ceil Floor Round IsInf IsNaN Identity Dropout Reciprocal", f"({X})"),
    *each("HardSigmoid HardSwish LeakyRelu Shrink Softsign ThresholdedRelu", f"({X})"),
    *each("Erf Exp Sigmoid Tanh Gelu ms.Gelu ms.QuickGelu Swish", f"({X})"),
    *each("Celu Elu Selu Mish Softplus", f"(f32{SHORT})"),
    *each("Sin Cos Tan Atan Sinh Cosh Asinh", f"(f32{SHORT}=-9..9)"),
    *each("Asin Acos Atanh", f"(f32{SHORT}=-0.99..0.99)"),
    *each("Acosh Log Sqrt", f"(f32{SHORT}=1..99)"),
    *each("Exp Log Sqrt Sin Cos Tanh Sigmoid", f"(f64{SHORT}=0.1..9)"),
    *each("Relu Sigmoid Tanh", f"(f16{FLAT})"),
    f'Gelu <approximate="tanh"> ({X})',
    *each("ms.BiasGelu ms.FastGelu", f"({STATES}, {ROW})"),
    f"Clip ({X}, 0.0, 1.0)",
    f"PRelu ({IMAGES}, $f32[64,1,1])",
    *each("Add Mul", *typed("f32 f16 f64 i32 i64", f"(T{FLAT}, T{FLAT})")),
    *each("Sub Max Min Equal Less LessOrEqual Greater GreaterOrEqual", f"({X}, {X})"),
    *each("Max Equal Less", f"(i64{FLAT}, i64{FLAT})"),
    *each("Sum Mean", f"({X}, {X}, {X})"),
    *each("Div", *typed("f32 f64 i32 i64", f"(T{SHORT}, T{SHORT}=1..9)")),
    *each("Div Mod", f"(i64{SHORT}, 7)"),
    *each("Mod", *typed("i32 i64", f"(T{SHORT}, T{SHORT}=1..9)")),
    f"Mod <fmod=1> (f32{SHORT}=-99..99, f32{SHORT}=1..9)",
    *each("Pow", *(f"(f32{SHORT}=0.1..9, {y})" for y in ["2.0", "0.5", "1.7", f"f32{SHORT}"])),
    f"Pow (f64{SHORT}=0.1..9, f64{SHORT})",
    f"Pow (i64{SHORT}, i64{SHORT}=0..5)",
    *each(
        "Add",
        f"({X}, 1.5)",
        f"({X}, $f32[1024])",
        f"({X}, f32[2:1024,1])",
        "(f32[2:1024,1], f32[1,8:1024])",
        f"({IMAGES}, $f32[64,1,1])",
        "(f32[1:2,8:400,8:400,3], $f32[3])",
        "(f32[8:200000,2], f32[8:200000,1])",
        "(f32[8:100000,3:4], f32[3:4])",
        "(f32[1:2,12,4:192,4:192], f32[1:2,1,1,4:192])",
    ),
    *each("And Or Xor", "(bool[2:4096,1024], bool[2:4096,1024])"),
    "Not (bool[2:4096,1024])",
    *each("BitwiseAnd BitwiseOr BitwiseXor", f"(i32{FLAT}, i32{FLAT})"),
    f"BitwiseNot (i32{FLAT})",
    f'BitShift <direction="LEFT"> (u32{FLAT}, u32{FLAT}=0..9)',
    *each("Where", *typed("f32 i64", f"(bool{SHORT}, T{SHORT}, T{SHORT})")),
    f"Where (bool[2:1024,1], {X}, 0.0)",
    *(f"Cast <to={to}> ({X})" for to in [3, 6, 7, 9, 10, 11]),
    *each("Cast", *typed("f16 f64 u8 i64 bool", f"<to=1> (T{FLAT})")),
    f"CastLike ({X}, $i32[1])",
    f"BitCast <to=6> ({X})",
]

REDUCTIONS = [
    *each(
        "ReduceSum ReduceMax ReduceMean",
        *(f"(f32[2:64,4:128,8:256], {axes})" for axes in ["[0]", "[1]", "[2]", "[0,2]", "-"]),
        "(f32[8:300000,3], [1])",
        "(f32[8:300000,3], [0])",
        "(f32[8:100000,3:4], [1])",
        "(f32[3,8:300000], [0])",
        "(f32[1,8:2000000], [1])",
    ),
    *each("ReduceSum ReduceMax", *typed("f64 i32 i64", f"(T{FLAT}, [1])")),
    *each("ReduceMin ReduceL1 ReduceL2 ReduceSumSquare", f"({X}, [0])", f"({X}, [1])", f"({X})"),
    *each("ReduceProd ReduceLogSum", f"({X}=0.99..1.01, [0])", f"({X}=0.99..1.01, [1])"),
    *each("ReduceLogSumExp", *(f"(f32{SHORT}, {axes})" for axes in ["[0]", "[1]", "-"])),
    *each(
        "ArgMax ArgMin",
        f"<axis=0> ({X})",
        f"<axis=1> ({X})",
        "<axis=1> (f32[8:100000,3])",
        "<axis=1> (f32[1,8:500000])",
        "<axis=1> (f32[1:2,21,4:128,4:128])",
    ),
    *each("CumSum", f"({X}, 0)", f"({X}, 1)", f"(i64{SHORT}, 1)", "(f32[8:200000]=0..1, 0)"),
    f"CumSum <exclusive=1, reverse=1> (f32{SHORT}, 1)",
    f"CumProd (f32{SHORT}=0.99..1.01, 1)",
    *each(
        "Softmax LogSoftmax",
        "(f32[1:2,12,4:192,4:192])",
        "(f32[1,8:250000])",
        "(f32[8:50000,2])",
        "(f32[8:20000,10])",
        "<axis=1> (f32[1:2,21,4:96,4:96])",
    ),
    *each("Softmax", *typed("f16 f64", f"(T{SHORT})")),
    f"Hardmax ({X})",
    *each("LayerNormalization", *typed("f32 f16 f64", f"(T{TOKENS}, $T[768], $T[768])")),
    *each("RMSNormalization SimplifiedLayerNormalization", f"({STATES}, {ROW})"),
    f"ms.SkipLayerNormalization ({STATES}, {STATES}, {ROW}, {ROW})",
    f"ms.SkipSimplifiedLayerNormalization ({STATES}, {STATES}, {ROW})",
    f"BatchNormalization ({IMAGES}, {CHANNEL}, {CHANNEL}, {CHANNEL}, {CHANNEL})",
    f"InstanceNormalization ({IMAGES}, {CHANNEL}, {CHANNEL})",
    f"GroupNormalization <num_groups=8> ({IMAGES}, {CHANNEL}, {CHANNEL})",
    f"MeanVarianceNormalization ({IMAGES})",
    *each("LpNormalization", f"({X})", f"<axis=1> ({IMAGES})"),
    "LRN <size=5> (f32[1:2,64,6:32,6:32])",
    *each(
        "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss",
        "(f32[2:512,1000], i64[2:512]=0..1000)",
    ),
    *each("GlobalAveragePool GlobalMaxPool GlobalLpPool", f"({IMAGES})", "(f32[1:8,2048,2:7,2:7])"),
    *each(
        "MaxPool AveragePool",
        f"<kernel_shape=[2,2], strides=[2,2]> ({IMAGES})",
        f"<kernel_shape=[3,3], strides=[2,2], {PADDED}> ({IMAGES})",
        f"<kernel_shape=[3,3], {PADDED}> ({IMAGES})",
        "<kernel_shape=[5,5], pads=[2,2,2,2]> (f32[1:2,256,6:20,6:20])",
        "<kernel_shape=[3], strides=[2]> (f32[1:2,64,8:4000])",
        "<kernel_shape=[2,2,2], strides=[2,2,2]> (f32[1:2,16,4:32,4:32,4:32])",
    ),
    f"MaxPool <kernel_shape=[2,2], strides=[2,2]> ({IMAGES}) 2",
    f"MaxPool <kernel_shape=[2,2], strides=[2,2]> (u8{IMAGE})",
    "LpPool <kernel_shape=[2,2], strides=[2,2]> (f32[1:2,64,6:32,6:32])",
    "MaxUnpool <kernel_shape=[2,2], strides=[2,2]>"
    " (f32[1:2,64,3:48,3:48], i64[1:2,64,3:48,3:48]=mixed)",
]

MOVEMENT = [
    *each("Transpose", *typed("u8 f16 f32 i64", "(T[4:1000,4:1000])")),
    "Transpose (f32[4:1024,4:1024])",
    *each("Transpose", *typed("f32 u8", "<perm=[0,3,1,2]> (T[1:2,8:400,8:400,3])")),
    *each("Transpose", *typed("f32 u8", "<perm=[0,2,3,1]> (T[1:2,3,8:400,8:400])")),
    f"Transpose <perm=[0,2,3,1]> ({IMAGES})",
    "Transpose <perm=[0,3,1,2]> (f32[1:2,6:96,6:96,64])",
    *(f"Transpose <perm={p}> (f32[1:2,4:512,12,64])" for p in ["[0,2,1,3]", "[0,2,3,1]"]),
    "Transpose <perm=[2,1,0]> (f32[2:100,4:100,4:100])",
    "Transpose <perm=[1,0,2]> (f32[4:500,4:500,2])",
    "Transpose <perm=[0,2,1,3,4]> (f32[1:2,2,58,4:56,4:56])",
    *each("DepthToSpace", f"<blocksize=2> ({IMAGES})", f'<blocksize=4, mode="CRD"> ({IMAGES})'),
    f"SpaceToDepth <blocksize=2> ({IMAGES})",
    f"Reshape ({X}, [-1,64])",
    f"Flatten ({IMAGES})",
    f"Unsqueeze ({X}, [1])",
    "Squeeze (f32[2:1024,1,1024], [1])",
    *each("Shape Size", f"({X})"),
    *(f"Concat <axis={axis}> ({IMAGES}, {IMAGES})" for axis in [0, 1, 3]),
    "Concat <axis=1> (f32[8:100000,1], f32[8:100000,2], f32[8:100000,1])",
    *(f"Split <axis={axis}, num_outputs=2> ({IMAGES}) 2" for axis in [1, 3]),
    "Split <axis=1, num_outputs=4> (f32[8:100000,4]) 4",
    f"Slice ({IMAGES}, [1,1], [-1,-1], [2,3])",
    f"Slice ({IMAGES}, [0,0], [9999,9999], [2,3], [2,2])",
    f"Slice ({X}, [-1], [-9999], [1], [-1])",
    "Slice (f32[8:100000,6], [0], [4], [1])",
    *(
        f'Pad <mode="{mode}"> ({IMAGES}, [0,0,2,2,0,0,2,2])'
        for mode in ["constant", "reflect", "edge", "wrap"]
    ),
    f"CenterCropPad <axes=[2,3]> ({IMAGES}, i64[2]=4:80)",
    "Expand (f32[2:1024,1], [1,1024])",
    "Expand (f32[1,1024], i64[2]=1:1024)",
    "Expand (f32[8:200000,1], [1,3])",
    *each("Tile", f"(f32{SHORT}, [2,2])", "(f32[8:50000,2], [1,4])"),
    *each("Trilu", "(f32[4:1000,4:1000])"),
    "EyeLike (f32[4:1000,4:1000])",
    "Constant <value=float[2] {1,2}> ()",
    "ConstantOfShape (i64[2]=4:1500)",
    *each("Range", *typed("i64 f32", "(T[]=0, T[]=8:500000, T[]=1)")),
    "OneHot (i64[2:10000]=0..100, 100, [0.0,1.0])",
    *each(
        "Gather",
        "($f32[5000,768], i64[1:2,4:512]=0..5000)",
        f"<axis=1> ({X}, i64[4:512]=0..1024)",
        f"<axis=1> ({IMAGES}, i64[4:48]=0..64)",
        "<axis=1> (f32[8:100000,6], 4)",
        *typed("f32 i64 u8", "(T[8:50000], i64[8:200000]=0..8:50000)"),
        "(f32[8:50000,4], i64[8:100000]=0..8:50000)",
    ),
    f"GatherElements <axis=1> (f32{SHORT}, i64{SHORT}=0..768)",
    f"GatherElements <axis=0> (f32{SHORT}, i64{SHORT}=0..2:256)",
    "GatherElements <axis=1> (f32[8:50000,10], i64[8:50000,1]=0..10)",
    "GatherND (f32[8:500,8:500], i64[8:50000,2]=0..8:500)",
    "GatherND <batch_dims=1> (f32[1:2,8:500,768], i64[1:2,4:500,1]=0..8:500)",
    f"ScatterElements <axis=1> (f32{SHORT}, i64{SHORT}=0..768, f32{SHORT})",
    f'ScatterElements <reduction="add"> (f32{SHORT}, i64{SHORT}=0..2:256, f32{SHORT})',
    f"Scatter@10 <axis=1> ({X}, i64[2:1024,8]=0..1024, f32[2:1024,8])",
    f"ScatterND ({X}, i64[1:512,1]=mixed, f32[1:512,1024])",
    "ScatterND (f32[8:200000], i64[4:50000,1]=mixed, f32[4:50000])",
    "TensorScatter (f32[1:2,8,8:1024,64], f32[1:2,8,1:2,64], i64[1:2]=3)",
    "ReverseSequence (f32[4:256,1:8,512], i64[1:8]=1..4:256)",
    f"Compress <axis=0> ({X}, bool[2:1024])",
    "Compress (f32[8:200000], bool[8:200000])",
    *each("NonZero", f"(bool{SHORT})", f"(i64{SHORT}=0..1.02)"),
    *each(
        "TopK",
        *(f"(f32[2:256,1000], [{count}]) 2" for count in [1, 5]),
        "(f32[1,64:150000], [50]) 2",
        "(f32[1,300:8400], [300]) 2",
        "(f32[2:32,1000], [1000]) 2",
        "(f32[2:10000,8], [2]) 2",
        "<axis=0> (f32[8:1000,256], [5]) 2",
    ),
    *each("Unique", "(i64[8:20000]=0..1000) 4", "(f32[8:5000]) 4"),
]

PLANES = "f32[1:2,16,6:64,6:64]"
DOUBLED = "-, [1.0,1.0,2.0,2.0]"
REGIONS = "f32[1,32,8:50,8:50]"
VISION = [
    *each(
        "Resize",
        '<coordinate_transformation_mode="asymmetric", nearest_mode="floor">'
        f" ({PLANES}, {DOUBLED})",
        *(f'<mode="{mode}"> ({PLANES}, {DOUBLED})' for mode in ["nearest", "linear", "cubic"]),
        *(
            f'<mode="{mode}", axes=[2,3]> (f32[1,3,8:480,8:640], -, -, i64[2]=5:300)'
            for mode in ["nearest", "linear"]
        ),
        '<mode="linear", antialias=1, axes=[2,3]> (f32[1,3,8:480,8:640], -, -, i64[2]=5:224)',
        '<mode="linear"> (u8[1,8:200,8:200,3], -, [1.0,2.0,2.0,1.0])',
        '<mode="linear"> (f32[1,8,4:16,4:16,4:16], -, [1.0,1.0,2.0,2.0,2.0])',
    ),
    f"Upsample@9 ({PLANES}, [1.0,1.0,2.0,2.0])",
    *(
        f"GridSample <{options}> ({PLANES}, f32[1:2,4:64,4:64,2]=-1.1..1.1)"
        for options in ['mode="linear"', 'mode="nearest"', 'mode="cubic"', 'padding_mode="border"']
    ),
    "GridSample (f32[1,3,8:256,8:256], f32[1,4:256,4:256,2]=-1..1)",
    "AffineGrid (f32[2,2,3], [2,3,256,256])",
    f"RoiAlign <output_height=7, output_width=7, sampling_ratio=2> ({REGIONS},"
    " f32[2:100,4]=0..8:50, i64[2:100]=0)",
    f"MaxRoiPool <pooled_shape=[7,7], spatial_scale=50.0> ({REGIONS}, f32[2:100,5]=0..1)",
    "NonMaxSuppression <center_point_box=1> (f32[1,8:2000,4]=1..9, f32[1,1,8:2000], [200], [0.5])",
    "NonMaxSuppression <center_point_box=1> (f32[1,8:8400,4]=1..9, f32[1,80,8:8400]=0..1, [100],"
    " [0.5], [0.995])",
    f"Col2Im <{PADDED}> (f32[1:4,144,1024], [32,32], [3,3])",
    f"DeformConv <{PADDED}> (f32[1,32,4:32,4:32], $f32[32,32,3,3], f32[1,18,4:32,4:32])",
]

SIGNALS = [
    *each("BlackmanWindow HammingWindow HannWindow", "(i64[]=16:50000)"),
    "MelWeightMatrix (i64[]=4:128, i64[]=64:4096, 16000, 0.0, 8000.0)",
    *each("DFT", "(f32[1:64,512,1])", "(f32[1:16,400,2])", "<inverse=1> (f32[1,16:16384,2])"),
    "STFT (f32[1,1024:16000,1], 160, $f32[512])",
    "STFT (f32[1,1024:4000,1], 160, $f32[400])",
    *each("Det", "(f32[2:5000,3,3])", "(f32[1:20,32,32])"),
    *each("RandomNormal RandomUniform", "<shape=[256,256]> ()"),
    *each("RandomNormalLike RandomUniformLike Bernoulli", f"(f32{SHORT}=0..1)"),
    "Multinomial <sample_size=4> (f32[2:128,1000])",
]

MATRIX = "[2:128,512]"
FEATURES = "[1,64,6:40,6:40]"
STEPS = "f32[2:64,1:4,128]"
MIXED = "$f32[768]=-0.1..0.1"
PRODUCTS = [
    *each("MatMul", *typed("f32 f16 f64", f"(T{MATRIX}, $T[512,512])")),
    *each("MatMul", *typed("f32 f64 i32 i64", "(T[4:128,4:256], T[4:256,4:128])")),
    "MatMul (f32[1:2,12,4:128,64], f32[1:2,12,64,4:128])",
    "MatMul (f32[1,8:2048], f32[8:2048,8:1024])",
    "MatMul (f32[8:2048,8:1024], f32[8:1024])",
    "MatMul (f32[2:10000,3,3], f32[2:10000,3,3])",
    *each("Gemm", *typed("f32 f16 f64", f"<transB=1> (T{MATRIX}, $T[512,512], $T[512])")),
    "Gemm <transA=1> (f32[4:512,4:256], f32[4:512,4:256])",
    f'ms.FusedGemm <activation="Relu"> (f32{MATRIX}, $f32[512,512], $f32[512])',
    "ms.FusedMatMul <transB=1, alpha=0.125> (f32[1:2,12,4:128,64], f32[1:2,12,4:128,64])",
    *(
        f'Einsum <equation="{equation}"> ({inputs})'
        for equation, inputs in {
            "bhid,bhjd->bhij": f"{HEADS}, {HEADS}",
            "bchw,kc->bkhw": f"f32{FEATURES}, $f32[128,64]",
            "ij,jk,kl->il": f"f32{MATRIX}, $f32[512,256], $f32[256,64]",
            "ij,ij->i": f"{X}, {X}",
            "i,j->ij": "f32[4:1000], f32[4:1000]",
            "bij,bj->bi": "f32[2:256,64,64], f32[2:256,64]",
            "ijk->kj": "f32[2:16,4:256,4:256]",
            "bii->bi": "f32[2:1000,32,32]",
        }.items()
    ),
    *each(
        "Conv",
        *typed("f32 f16", f"<{PADDED}> (T{FEATURES}, $T[64,64,3,3], $T[64])"),
        f"(f32{FEATURES}, $f32[256,64,1,1])",
        f"<{PADDED}> (f32{FEATURES}, f32[64,64,3,3])",
        "<strides=[2,2], pads=[3,3,3,3]> (f32[1,3,8:160,8:160], $f32[64,3,7,7])",
        f"<group=64, {PADDED}> ({IMAGES}, $f32[64,1,3,3])",
        f"<group=64, {PADDED}> (f32{FEATURES}, $f32[128,1,3,3])",
        f"<group=2, {PADDED}> (f32{FEATURES}, $f32[64,32,3,3])",
        f"<group=16, {PADDED}> (f32{FEATURES}, $f32[64,4,3,3])",
        f"<dilations=[2,2], pads=[2,2,2,2]> (f32{FEATURES}, $f32[64,64,3,3])",
        "<pads=[2,2]> (f32[1,128,8:1000], $f32[128,128,5])",
        "<group=256, pads=[15,15]> (f32[1,256,8:500], $f32[256,1,31])",
        "<pads=[1,1,1,1,1,1]> (f32[1,16,4:16,4:16,4:16], $f32[32,16,3,3,3])",
        "(f32[1,1,8:512,8:512], $f32[1,1,5,5])",
    ),
    f'ms.FusedConv <activation="Relu", {PADDED}> (f32{FEATURES}, $f32[64,64,3,3])',
    *each(
        "ConvTranspose",
        f"<strides=[2,2]> (f32{FEATURES}, $f32[64,64,2,2])",
        f"<strides=[2,2], {PADDED}> (f32{FEATURES}, $f32[64,32,4,4])",
        f"<strides=[2,2], {PADDED}, output_padding=[1,1]> (f32{FEATURES}, $f32[64,32,3,3])",
        f"<strides=[2,2], {PADDED}, group=64> (f32{FEATURES}, $f32[64,1,4,4])",
        "<strides=[8], pads=[4,4]> (f32[1,128,4:400], $f32[128,64,16])",
    ),
    "CausalConvWithState (f32[1,512,4:512], $f32[512,1,4]) 2",
    *(
        f"{name} <hidden_size=128> ({STEPS}, $f32[1,{gates * 128},128]=-0.05..0.05,"
        f" $f32[1,{gates * 128},128]=-0.05..0.05) 2"
        for name, gates in [("RNN", 1), ("GRU", 3), ("LSTM", 4)]
    ),
    f"Attention ({HEADS}, {HEADS}, {HEADS})",
    f"Attention <is_causal=1> ({HEADS}, f32[1:2,2,4:128,64], f32[1:2,2,4:128,64])",
    'LinearAttention <q_num_heads=4, kv_num_heads=4, update_rule="linear">'
    " (f32[1,2:64,256], f32[1,2:64,256], f32[1,2:64,256]) 2",
    f"ms.Attention <num_heads=4> (f32[1:2,4:128,256], $f32[256,768]=-0.1..0.1, {MIXED})",
    "ms.MultiHeadAttention <num_heads=8>"
    " (f32[1:2,4:128,512], f32[1:2,4:128,512], f32[1:2,4:128,512])",
    "ms.GroupQueryAttention <num_heads=8, kv_num_heads=2> (f32[1,4:192,512], f32[1,4:192,128],"
    " f32[1,4:192,128], -, -, i32[1]=3:191, i32[]=4:192) 3",
    "RotaryEmbedding (f32[1:2,8,4:512,64], $f32[512,32], $f32[512,32], i64[1:2,4:512]=0..512)",
    "ms.RotaryEmbedding (f32[1:2,8,4:512,64], i64[1:2,4:512]=0..512, $f32[512,32], $f32[512,32])",
    "ms.EmbedLayerNormalization (i32[1:2,4:256]=0..2000, -, $f32[2000,768], $f32[256,768], -,"
    f" {ROW}, {ROW}) 2",
]

BYTE_MATRIX, BYTE_WEIGHTS = "u8[2:256,512]", "$i8[512,512]"
WIDE = "2.0, $u8[]=128"
QUANTIZED = [
    *each("QuantizeLinear ms.QuantizeLinear", f"({X}, {U8})"),
    f"QuantizeLinear ({IMAGES}, {CHANNEL}, $i8[64])",
    *each("DequantizeLinear ms.DequantizeLinear", f"({BYTES})"),
    f"DequantizeLinear (i8{IMAGE}, {CHANNEL}, $i8[64])",
    f"DequantizeLinear <block_size=32> (i8{FLAT}, f32[2:1024,32])",
    f"DynamicQuantizeLinear ({X}) 3",
    f"MatMulInteger ({BYTE_MATRIX}, {BYTE_WEIGHTS}, $u8[]=64)",
    "MatMulInteger (u8[4:256,4:512], u8[4:512,4:256])",
    f"QLinearMatMul ({BYTE_MATRIX}, {U8}, {BYTE_WEIGHTS}, {I8}, {WIDE})",
    f"ms.QGemm ({BYTE_MATRIX}, {U8}, {BYTE_WEIGHTS}, {I8})",
    f"ms.MatMulIntegerToFloat ({BYTE_MATRIX}, {BYTE_WEIGHTS}, 0.05, 0.02)",
    f"ms.DynamicQuantizeMatMul (f32[2:256,512], {BYTE_WEIGHTS}, 0.02)",
    "ms.MatMulNBits <K=512, N=512, bits=4, block_size=32>"
    f" (f32{MATRIX}, $u8[512,16,16], $f32[8192])",
    "ms.GatherBlockQuantized <block_size=32, bits=8>"
    " ($u8[2000,768], i64[4:512]=0..2000, $f32[2000,24])",
    f"ConvInteger <{PADDED}> (u8{FEATURES}, $u8[64,64,3,3])",
    *each(
        "QLinearConv ms.QLinearConv",
        f"<{PADDED}> (u8{FEATURES}, {U8}, $i8[64,64,3,3], {I8}, {WIDE})",
    ),
    f"QLinearConv <group=64, {PADDED}> ({BYTE_IMAGES}, $i8[64,1,3,3], {I8}, {WIDE})",
    f"ms.QAttention <num_heads=4> (u8[1:2,4:128,256], $i8[256,768], {MIXED}, 0.01, 0.002)",
    # One row, since ONNX Runtime quantises each thread's rows by themselves.
    "ms.DynamicQuantizeLSTM <hidden_size=128> (f32[2:256,1,128], $i8[1,128,512], $i8[1,128,512],"
    " -, -, -, -, -, [0.001], $i8[1]=0, [0.001], $i8[1]=0)",
    *each("ms.QLinearAdd ms.QLinearMul", f"({BYTES}, {BYTES}, {U8})"),
    *each("ms.QLinearLeakyRelu ms.QLinearSigmoid", f"({BYTES}, {U8})"),
    f"ms.QLinearSoftmax <opset=13> ({BYTES}, 0.004, $u8[]=0)",
    f"ms.QLinearAveragePool <kernel_shape=[2,2], strides=[2,2]> ({BYTE_IMAGES}, {U8})",
    f"ms.QLinearGlobalAveragePool ({BYTE_IMAGES}, {U8})",
    f"ms.QLinearConcat <axis=1> (0.07, $u8[]=9, {BYTES}, {BYTES})",
    f"ms.QLinearWhere (bool{SHORT}, u8{SHORT}, {U8}, u8{SHORT}, {U8}, 0.07, $u8[]=9)",
]

LIST = "seq f32[2:64,1024]"
CONTROL = [
    "If <then_branch=negate () => (a) { a = Neg(x1) }, else_branch=keep () => (b) { b = Abs(x1) }>"
    f" (bool[], ^{X})",
    "Loop <body=count (int64 i, bool c, int64 v) => (bool d, int64 w)"
    " { d = Identity(c) w = Add(v, i) }> (i64[]=2:1000, bool[]=1, i64[])",
    "Loop <body=decay (int64 i, bool c, float[256] v) => (bool d, float[256] w, float[256] s)"
    " { d = Identity(c) w = Tanh(v) s = Add(v, w) }> (i64[]=2:500, bool[]=1, f32[256]) 2",
    "Loop <body=rows (int64 i, bool c, float[256] v) => (bool d, float[256] w)"
    " { d = Identity(c) r = Gather(x3, i) w = Add(v, r) }>"
    " (i64[]=2:500, bool[]=1, f32[256], ^f32[2:500,256])",
    "Loop <body=append (int64 i, bool c, float[n,64] v) => (bool d, float[m,64] w)"
    " { d = Identity(c) w = Concat <axis=0> (v, x2) }> (i64[]=2:300, bool[]=1, f32[1:2,64])",
    "Scan <num_scan_inputs=1, body=total (float[256] v, float[256] x) => (float[256] w,"
    " float[256] s) { w = Add(v, x) s = Relu(w) }> (f32[256], f32[2:500,256]) 2",
    "Scan <num_scan_inputs=1, body=cell (float[4,64] v, float[4,64] x) => (float[4,64] w)"
    " { p = MatMul(v, x2) q = Add(p, x) w = Tanh(q) }>"
    " (f32[4,64], f32[2:300,4,64], ^f32[64,64]=-0.1..0.1)",
    f"SequenceMap <body=relu (float[n,1024] v) => (float[n,1024] w) {{ w = Relu(v) }}> ({LIST})",
    f"SequenceConstruct ({X}, {X})",
    "SequenceEmpty ()",
    *each("SequenceAt SequenceErase", f"({LIST}, 3)"),
    f"SequenceInsert ({LIST}, f32[2:64,1024])",
    f"SequenceLength ({LIST})",
    *each("ConcatFromSequence", f"<axis=0> ({LIST})", f"<axis=2, new_axis=1> ({LIST})"),
    *each("SplitToSequence", f"(f32{SHORT})", f"<axis=1> ({X}, 64)"),
    *each("Optional OptionalGetElement OptionalHasElement", f"({X})"),
]

WORD, TEXT = "word[4:10000]", "text[2:2000]"
STRINGS = [
    *each("StringConcat Equal", f"({WORD}, {WORD})"),
    f"StringSplit ({TEXT}) 2",
    f'StringNormalizer <case_change_action="LOWER", stopwords={words(50)}, locale="C"> ({WORD})',
    f'RegexFullMatch <pattern="[a-z]+[0-9]*5"> ({WORD})',
    *(
        f'ms.Tokenizer <mark=0, mincharnum=1, pad_value="#", {rule}> (text[2:500])'
        for rule in ['separators=[" "]', 'tokenexp="[a-zA-Z0-9_]+"']
    ),
    'TfIdfVectorizer <mode="TF", min_gram_length=1, max_gram_length=1, max_skip_count=0,'
    f" ngram_counts=[0], ngram_indexes={numbers(500)}, pool_strings={words(500)}>"
    " (word[2:200,4:50])",
    'TfIdfVectorizer <mode="TF", min_gram_length=2, max_gram_length=2, max_skip_count=1,'
    f" ngram_counts=[0,0], ngram_indexes={numbers(250)}, pool_int64s={numbers(500)}>"
    " (i64[2:200,4:200]=0..500)",
    f"Gather ({WORD}, i64[4:10000]=0..4:10000)",
    "Cast <to=8> (i64[4:10000])",
]


def forest(leaf: str) -> str:
    """The attributes of 50 full trees of depth 6 over 32 features."""
    tree, node = np.divmod(np.arange(50 * 127), 127)
    is_leaf = node >= 63
    lists = {
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_featureids": (tree * 7 + node * 5) % 32,
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_truenodeids": np.where(is_leaf, 0, 2 * node + 1),
        "nodes_falsenodeids": np.where(is_leaf, 0, 2 * node + 2),
        f"{leaf}_treeids": tree[is_leaf],
        f"{leaf}_nodeids": node[is_leaf],
        f"{leaf}_ids": tree[is_leaf] % 3,
    }
    text = ", ".join(f"{name}={values.tolist()}" for name, values in lists.items())
    return text.replace("'", '"') + f", nodes_values={floats(6350)}, {leaf}_weights={floats(3200)}"


def stumps(count: int) -> str:
    """The attributes of a TreeEnsemble whose trees have one split each."""
    ones, leaves = [1] * count, range(2 * count)
    return (
        f"nodes_splits=float[{count}] {{{floats(count)[1:-1]}}},"
        f" nodes_modes=uint8[{count}] {{{str([0] * count)[1:-1]}}},"
        f" leaf_weights=float[{2 * count}] {{{floats(2 * count)[1:-1]}}},"
        f" tree_roots={numbers(count)}, nodes_featureids={[n % 32 for n in range(count)]},"
        f" nodes_trueleafs={ones}, nodes_falseleafs={ones}, leaf_targetids={[0] * 2 * count},"
        f" nodes_truenodeids={list(leaves[::2])}, nodes_falsenodeids={list(leaves[1::2])}"
    )


TABLE, FEW = "f32[1:20000,32]", "f32[1:1000,32]"
CLASSES = "classlabels_ints=[0,1,2]"
KERNEL = f'kernel_type="RBF", kernel_params=[0.03,0.0,3.0], support_vectors={floats(90 * 32)}'
CLASSICAL = [
    f"ml.ArrayFeatureExtractor ({TABLE}, [1,5,7,20])",
    f"ml.Binarizer ({TABLE})",
    f"ml.Scaler <scale={floats(32)}, offset={floats(32)}> ({TABLE})",
    f"ml.Imputer <imputed_value_floats={floats(32)}> ({TABLE})",
    *(f'ml.Normalizer <norm="{norm}"> ({TABLE}=0..1)' for norm in ["MAX", "L2"]),
    f"ml.FeatureVectorizer <inputdimensions=[32,32]> ({TABLE}, {TABLE})",
    f"ml.CategoryMapper <cats_strings={words(500)}, cats_int64s={numbers(500)}> ({WORD})",
    f"ml.LabelEncoder@2 <keys_strings={words(500)}, values_int64s={numbers(500)}> ({WORD})",
    f"ml.LabelEncoder@2 <keys_int64s={numbers(50)}, values_floats={floats(50)}> (i64[4:100000])",
    f"ml.OneHotEncoder <cats_int64s={numbers(50)}> (i64[4:10000])",
    f"ml.OneHotEncoder <cats_strings={words(50)}> ({WORD})",
    "ml.CastMap (map f32[4:5000])",
    f"ml.DictVectorizer <int64_vocabulary={numbers(5000)}> (map f32[4:5000])",
    "ml.ZipMap <classlabels_int64s=[0,1,2]> (f32[1:3000,3])",
    f'ml.LinearClassifier <{CLASSES}, post_transform="SOFTMAX", intercepts=[0.0,0.1,0.2],'
    f" coefficients={floats(96)}> ({TABLE}) 2",
    f"ml.LinearRegressor <intercepts=[0.5], coefficients={floats(32)}> ({TABLE})",
    f"ml.SVMClassifier <{CLASSES}, rho=[0.1,0.2,0.3], vectors_per_class=[30,30,30], {KERNEL},"
    f" coefficients={floats(180)}> ({FEW}) 2",
    f"ml.SVMRegressor <n_supports=90, rho=[0.1], {KERNEL}, coefficients={floats(90)}> ({FEW})",
    f"ml.TreeEnsembleClassifier@3 <classlabels_int64s=[0,1,2], {forest('class')}> ({FEW}) 2",
    f"ml.TreeEnsembleRegressor@3 <n_targets=3, {forest('target')}> ({FEW})",
    f"ml.TreeEnsemble@5 <n_targets=1, {stumps(100)}> ({FEW})",
]

GROUPS = ELEMENTWISE, REDUCTIONS, MOVEMENT, VISION, SIGNALS, PRODUCTS, QUANTIZED, CONTROL, STRINGS
CASES = [Case(line) for group in (*GROUPS, CLASSICAL) for line in group]
