"""Times unchanged libraries from end to end, on ONNX Runtime and on Nicolo."""

import os
import statistics
import subprocess
import tempfile
from pathlib import Path

import nicolo
import sources
from families.published import VOICE
from results import print_head, print_row

LIBRARIES = "fastembed", "rapidocr", "piper", "silero_vad", "faster_whisper", "magika"
TOKENIZER = "config.json", "special_tokens_map.json", "tokenizer.json", "tokenizer_config.json"


def python() -> Path:
    """The interpreter of an environment with the libraries."""
    return sources.environment("library", ["--no-deps", "silero-vad==6.3"])


def environment(*folders: Path) -> dict[str, str]:
    """Settings with which that interpreter sees this build of Nicolo."""
    path = [Path(nicolo.__file__).parent.parent, *folders]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, path)), "HF_HUB_OFFLINE": "1"}


class Tasks:
    """Runs library_tasks.py, in a folder that holds the models and the results."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / "minilm").mkdir()
        for file in "onnx/model.onnx", *TOKENIZER:
            published = sources.Published("Xenova/all-MiniLM-L6-v2", file)()
            (folder / "minilm" / published.name).symlink_to(published)
        for suffix in "", ".json":
            voice = sources.Published(VOICE[0], VOICE[1] + suffix)()
            (folder / f"voice.onnx{suffix}").symlink_to(voice)
        self.run("piper", "onnxruntime")  # It gives the detectors of speech something to hear.

    def run(self, library: str, engine: str, runs: int = 0) -> str:
        needs_torch = library == "silero_vad"
        borrowed = sources.export_python().parents[1].glob("lib/*/site-*") if needs_torch else []
        command = python(), sources.HERE / "library_tasks.py", engine, library, self.folder, runs
        return subprocess.check_output([*map(str, command)], env=environment(*borrowed), text=True)


if __name__ == "__main__":
    print_head(["Library", "Nicolo, ms", "ONNX Runtime, ms", "Speed-up"])
    with tempfile.TemporaryDirectory() as temporary:
        tasks = Tasks(Path(temporary))
        for name in LIBRARIES:
            turns = [
                [float(tasks.run(name, e, 9)) for e in ("nicolo", "onnxruntime")] for _ in range(3)
            ]
            ours, theirs = map(statistics.median, zip(*turns, strict=True))
            print_row([name, f"{ours * 1e3:.3g}", f"{theirs * 1e3:.3g}", f"{theirs / ours:.2f}x"])
