"""Models for OCR, speech, translation and detection, at the usual size and at larger ones."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from engines import FLOAT64_ORACLE
from families import encoders, recurrent, vision
from model import Model, cosine_distance
from sources import Exported, Packaged, Published
from workloads import Feed, areas, images, lengths, noise, token_ids

FAMILY = "Published"
VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def pages(batch: int, height: int, width: int) -> Feed:
    return vision.page(batch, height, width)()


def text_lines(width: int) -> dict[str, Callable[[], Feed]]:
    return lengths(lambda batch, width: pages(batch, 48, width), width, "columns")


def file_bytes(batch: int) -> Feed:
    """Magika reads a file's first and last 1,024 bytes."""
    files = Path(__file__), Path(__file__).parents[2] / "LICENSE"
    contents = [np.frombuffer(files[n % 2].read_bytes(), np.uint8) for n in range(batch)]
    return {"bytes": np.array([np.r_[c[:1024], c[-1024:]] for c in contents], np.int32)}


def phonemes(batch: int, length: int) -> Feed:
    """The scales of both kinds of noise are zero."""
    return {
        "input": token_ids(batch, length) % 50 + 14,
        "input_lengths": np.full(batch, length),
        "scales": np.array([0, 1, 0], np.float32),
    }


def styled_phonemes(length: int) -> Feed:
    return {
        "input_ids": np.pad(token_ids(1, length) % 26 + 43, [(0, 0), (1, 1)]),
        "style": 0.1 * noise(1, 256),
        "speed": np.ones(1, np.float32),
    }


def spectral_distance(actual: Any, expected: Any) -> float:
    """Compares the loudness of octaves over time.

    Kokoro takes the phases of spectra that hold only rounding errors, so that its samples differ
    even between ONNX Runtime's levels of optimisation. White noise, or the same sound played
    backwards, is at a distance of 0.15 or more.
    """

    def loudness(sound: Any) -> Any:
        frames = np.lib.stride_tricks.sliding_window_view(sound[0], 2048)[::512]
        power = np.abs(np.fft.rfft(frames * np.hanning(2048))) ** 2
        return np.add.reduceat(power, 2 ** np.arange(3, 10), axis=1) ** 0.25

    return cosine_distance(loudness(actual), loudness(expected))


def translation(batch: int, length: int, decoded: int = 0) -> Feed:
    target = token_ids(batch, decoded or length // 2)
    return encoders.text(batch, length, False)() | {"decoder_input_ids": target}


def transcription(batch: int, decoded: int) -> Feed:
    features = noise(batch, 80, 3000)
    return {"input_features": features, "decoder_input_ids": token_ids(batch, decoded)}


RESIZED = {
    f"{name}-sizes": replace(family.SUITE[name], family=FAMILY, timed=timed)
    for name, family, timed in [
        ("ocr-detector", vision, areas(pages, 224, 704)),
        ("ocr-recogniser", vision, text_lines(320)),
        ("silero-vad", recurrent, {"32x32 ms": partial(recurrent.audio_chunk, 32, 16000)}),
    ]
}
"""The suite's own, on other inputs."""
RESIZED["ocr-recogniser-sizes"] = replace(RESIZED["ocr-recogniser-sizes"], oracle=FLOAT64_ORACLE)

FURTHER = RESIZED | {
    "ocr-classifier": Model(
        FAMILY,
        vision.rapidocr("ch_ppocr_mobile_v2.0_cls"),
        text_lines(192),
        [vision.page(3, 48, 90)],
    ),
    "magika": Model(
        FAMILY,
        Packaged("magika==1.0.3", "magika/models/standard_v3_3/model.onnx"),
        {f"batch {batch}": partial(file_bytes, batch) for batch in (1, 32)},
        [partial(file_bytes, 2)],
    ),
    "piper": Model(
        FAMILY,
        Published(*VOICE),
        lengths(phonemes, 12, "phonemes"),
        [partial(phonemes, 1, 3), partial(phonemes, 1, 41)],
        # The model magnifies rounding: ONNX Runtime is itself up to 3.6e-4 from the reference.
        tolerance=5e-4,
        oracle=FLOAT64_ORACLE,
    ),
    "kokoro": Model(
        FAMILY,
        Published("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
        {f"1x{length} phonemes": partial(styled_phonemes, length) for length in (4, 40)},
        [partial(styled_phonemes, 13)],
        distance=spectral_distance,
        tolerance=0.08,
    ),
    "t5": Model(
        FAMILY,
        Exported("t5"),
        lengths(translation, 32, "tokens"),
        [partial(translation, 1, 9, 1), partial(translation, 3, 21, 6)],
    ),
    "whisper": Model(
        FAMILY,
        Exported("whisper"),
        {f"{b}x{n} tokens": partial(transcription, b, n) for b, n in ((1, 10), (1, 100), (4, 10))},
        [partial(transcription, 1, 1), partial(transcription, 2, 5)],
    ),
    "detr": Model(
        FAMILY,
        Exported("detr"),
        areas(images, 128, 416),
        [partial(images, 1, 200, 264), partial(images, 2, 97, 130)],
    ),
}
