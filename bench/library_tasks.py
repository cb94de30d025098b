"""Uses a library as its documentation does: library_tasks.py ENGINE LIBRARY FOLDER RUNS

Pickles the result into the folder, and prints the median seconds of that many further runs.
"""

import gc
import pickle
import statistics
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import nicolo

Task = Callable[[], Any]

engine, library, folder, runs = sys.argv[1], sys.argv[2], Path(sys.argv[3]), int(sys.argv[4])
if engine == "nicolo without onnxruntime":
    sys.modules["onnxruntime"] = None  # type: ignore[assignment]
if engine != "onnxruntime":
    nicolo.replace_onnxruntime()


def fastembed() -> Task:
    from fastembed import TextEmbedding

    name = "sentence-transformers/all-MiniLM-L6-v2"
    model = TextEmbedding(name, cache_dir=folder, specific_model_path=folder / "minilm")
    texts = ["A cat sat on the mat.", "Interest rates rose again this quarter. " * 9, "", "Tea?"]
    return lambda: np.stack(list(model.embed(texts, batch_size=3)))


def rapidocr() -> Task:
    import cv2
    import rapidocr

    models = Path(rapidocr.__file__).with_name("models")
    stages = {stage: next(models.glob(f"*_{stage.lower()}_*")) for stage in ("Det", "Cls", "Rec")}
    model = rapidocr.RapidOCR(params={f"{s}.model_path": str(p) for s, p in stages.items()})
    page = np.full((240, 640, 3), 255, np.uint8)
    for row, text in enumerate(["Invoice 20417", "Total due: 38.50", "Thank you"]):
        cv2.putText(page, text, (20, 60 + 70 * row), cv2.FONT_HERSHEY_SIMPLEX, 1.4, (0, 0, 0), 2)

    def read() -> Any:
        result = model(page)
        assert "20417" in result.txts[0]
        return [np.array(result.txts), result.boxes, np.array(result.scores)]

    return read


def speech() -> Any:
    """Piper's sentence at 16 kHz, twice, with silence round it."""
    sentence = pickle.loads((folder / "piper.onnxruntime").read_bytes())
    sentence = np.interp(np.arange(0, len(sentence), 22050 / 16000), range(len(sentence)), sentence)
    silence = np.zeros(48000)
    return np.concatenate([silence, sentence, silence, sentence, silence]).astype(np.float32)


def spans(segments: list[dict[str, int]]) -> Any:
    assert len(segments) >= 2
    return np.array([[segment["start"], segment["end"]] for segment in segments])


def silero_vad() -> Task:
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    model, audio = load_silero_vad(onnx=True), torch.from_numpy(speech())
    return lambda: [
        spans(get_speech_timestamps(audio, model)),
        model.audio_forward(audio, 16000).numpy(),
    ]


def faster_whisper() -> Task:
    from faster_whisper.vad import get_speech_timestamps, get_vad_model

    model, audio = get_vad_model(), speech()
    return lambda: [spans(get_speech_timestamps(audio)), model(audio[: 512 * 200])]


def magika() -> Task:
    from magika import Magika

    model = Magika()
    here = Path(__file__)

    def identify() -> Any:
        results = model.identify_paths([here, here.parents[1] / "LICENSE", here.parents[1] / "dev"])
        labels = np.array([str(result.output.label) for result in results])
        assert labels[0] == "python"
        return [labels, np.array([result.score for result in results])]

    return identify


def piper() -> Task:
    from piper import PiperVoice, SynthesisConfig

    model = PiperVoice.load(folder / "voice.onnx")
    noiseless = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    sentence = "The quick brown fox jumps over the lazy dog."
    return lambda: next(iter(model.synthesize(sentence, noiseless))).audio_float_array


task = globals()[library]()
result = task()
sessions = [item for item in gc.get_objects() if type(item).__name__ == "InferenceSession"]
assert sessions
assert all(isinstance(s, nicolo.InferenceSession) == (engine != "onnxruntime") for s in sessions)
(folder / f"{library}.{engine}").write_bytes(pickle.dumps(result))
if runs:
    print(statistics.median(timeit.repeat(task, number=1, repeat=runs)))
