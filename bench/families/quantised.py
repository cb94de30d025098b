"""Models with integer weights, as ONNX Runtime's quantisers write them."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from families import decoders, encoders, vision
from model import Model, cosine_distance
from sources import Converted, Exported, Published
from workloads import noise

FAMILY = "Quantised"


def quantise_dynamically(source: Path, target: Path) -> None:
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(source, target)


def quantise_classifier(source: Path, target: Path) -> None:
    """Unsigned activations and signed weights by channel, which ONNX Runtime runs fastest."""
    from onnxruntime.quantization import QuantType, quantize_static

    feeds = ({"image": image} for image in noise(4, 1, 3, 224, 224))
    reader = SimpleNamespace(get_next=lambda: next(feeds, None))
    quantize_static(source, target, reader, per_channel=True, activation_type=QuantType.QUInt8)


def quantise_to_4_bits(source: Path, target: Path) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantiser = MatMulNBitsQuantizer(str(source), block_size=32, is_symmetric=True)
    quantiser.process()
    quantiser.model.save_model_to_file(str(target))


def with_integer_activations(model: Model, tolerance: float = 1e-3) -> Model:
    return replace(model, family=FAMILY, distance=cosine_distance, tolerance=tolerance)


def with_dynamic_scales(model: Model) -> Model:
    """One value that rounds the other way can move a scale, and so every later rounding.

    On 128 tokens of MiniLM, ONNX Runtime's exact mode is 0.009 away from onnx.reference.
    """
    return with_integer_activations(model, tolerance=2e-2)


SMOLLM2 = decoders.SUITE["smollm2"]

SUITE = {
    "minilm-int8": with_dynamic_scales(
        Model(
            FAMILY,
            Published(encoders.MINILM, "onnx/model_quantized.onnx"),
            {f"1x{n} tokens": encoders.text(1, n) for n in (16, 128)},
            [encoders.text(3, 37)],
        )
    ),
    "resnet50-qdq": with_integer_activations(
        vision.classifier(
            FAMILY, Converted("resnet50-qdq", Exported("resnet50"), quantise_classifier)
        )
    ),
    "smollm2-q4": replace(
        SMOLLM2,
        family=FAMILY,
        fetch=Converted("smollm2-q4", SMOLLM2.fetch, quantise_to_4_bits),
        timed={label: SMOLLM2.timed[label] for label in ("token on 128", "prompt of 64")},
    ),
}

HELD_OUT = {
    "distilbert-int8": with_dynamic_scales(
        replace(
            encoders.HELD_OUT["distilbert"],
            fetch=Converted("distilbert-int8", Exported("distilbert"), quantise_dynamically),
        )
    )
}
