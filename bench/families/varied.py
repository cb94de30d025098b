"""Popular architectures that the suite lacks, at the usual size and at larger ones."""

from collections.abc import Callable, Mapping
from functools import partial

from families import encoders
from model import Model
from sources import Exported
from workloads import Feed, areas, images, lengths, noise, token_ids

FAMILY = "Varied"
TRAINED = "convnext", "swin", "mpnet", "wav2vec2"

Inputs = tuple[Mapping[str, Callable[[], Feed]], Callable[[], Feed]]
"""Those that are timed, and an awkward one."""


def pictures(usual: int, large: int, make: Callable[[int, int, int], Feed] = images) -> Inputs:
    return areas(make, usual, large), partial(make, 3, 96, 64)


def fixed_pictures(side: int) -> Inputs:
    """For exports whose windows or patches were counted when tracing."""
    return areas(images, side), partial(images, 3, side, side)


def sequences(make: Callable[[int, int], Feed], usual: int, unit: str) -> Inputs:
    return lengths(make, usual, unit), partial(make, 3, usual + 5)


def latents(batch: int, height: int, width: int) -> Feed:
    return {"image": noise(batch, 4, height, width), "step": 20 + noise(batch)}


def sentences(batch: int, length: int) -> Feed:
    return encoders.text(batch, length, False)()


def clicks(batch: int) -> Feed:
    return {"numbers": noise(batch, 13), "categories": token_ids(batch, 26)}


INPUTS: dict[str, Inputs] = {
    "convnext": pictures(224, 704),
    "regnet": pictures(224, 704),
    "swin": fixed_pictures(224),
    "mobilevit": fixed_pictures(256),
    "shufflenet": pictures(224, 704),
    "squeezenet": pictures(224, 704),
    "googlenet": pictures(224, 704),
    "lraspp": pictures(160, 512),
    "yolo": pictures(256, 800),
    "style-transfer": pictures(96, 304),
    "super-resolution": pictures(64, 200),
    "denoiser": pictures(32, 100, latents),
    "s3d": sequences(lambda batch, n: {"clip": noise(batch, 3, n, 96, 96)}, 8, "frames"),
    "mpnet": sequences(sentences, 32, "tokens"),
    "deberta": sequences(sentences, 64, "tokens"),
    "wav2vec2": sequences(lambda batch, n: {"sound": noise(batch, n)}, 8000, "samples"),
    "conformer": sequences(lambda batch, n: {"steps": noise(batch, n, 144)}, 100, "steps"),
    "recommender": ({f"batch {n}": partial(clicks, n) for n in (1, 32, 320)}, partial(clicks, 3)),
}

FURTHER = {
    name: Model(
        FAMILY, Exported(name), timed, [awkward], "trained" if name in TRAINED else "random"
    )
    for name, (timed, awkward) in INPUTS.items()
}
