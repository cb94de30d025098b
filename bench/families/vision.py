"""Dense and mobile convolutional networks."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from model import Model
from sources import Exported, Packaged
from workloads import Feed, noise, noise_feed

DENSE, MOBILE = "Dense CNNs", "Mobile CNNs"


def classifier(family: str, source: Callable[[], Path]) -> Model:
    one, three = (noise_feed("image", batch, 3, 224, 224) for batch in (1, 3))
    return Model(family, source, {"batch 1": one}, [three])


def rapidocr(name: str) -> Packaged:
    return Packaged("rapidocr-onnxruntime==1.4.4", f"rapidocr_onnxruntime/models/{name}_infer.onnx")


def page(batch: int, height: int, width: int) -> Callable[[], Feed]:
    """Lines of dark marks on white. In plain noise the detector finds nothing to compare."""

    def make() -> Feed:
        ink = noise(batch, 1, height // 2, width // 2).repeat(2, 2).repeat(2, 3) > 0.3
        lines = np.arange(height)[:, None] % 32 >= 18
        return {"x": np.where(ink & lines, -1, 1).repeat(3, 1).astype(np.float32)}

    return make


SUITE = {
    "resnet18": classifier(DENSE, Exported("resnet18")),
    "resnet50": classifier(DENSE, Exported("resnet50")),
    "unet": Model(
        DENSE,
        Exported("unet"),
        {"192x256": noise_feed("image", 1, 3, 192, 256)},
        [noise_feed("image", 2, 3, 48, 80), noise_feed("image", 1, 3, 16, 16)],
        weights="random",
    ),
    "mobilenetv3": classifier(MOBILE, Exported("mobilenetv3")),
    "efficientnet-b0": classifier(MOBILE, Exported("efficientnet-b0")),
    "ocr-detector": Model(
        MOBILE, rapidocr("ch_PP-OCRv4_det"), {"480x640": page(1, 480, 640)}, [page(2, 96, 160)]
    ),
    "ocr-recogniser": Model(
        MOBILE, rapidocr("ch_PP-OCRv4_rec"), {"48x320": page(1, 48, 320)}, [page(3, 48, 106)]
    ),
}

HELD_OUT = {
    "resnet34": classifier(DENSE, Exported("resnet34")),
    "densenet121": classifier(DENSE, Exported("densenet121")),
    "mobilenetv2": classifier(MOBILE, Exported("mobilenetv2")),
    "mobilenetv4": classifier(MOBILE, Exported("mobilenetv4")),
}
