"""Runs the compiler, which is an executable in this package, as a child process."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from nicolo.errors import (
    CompileError,
    Error,
    InvalidArgument,
    InvalidProtobuf,
    MultilineMessage,
    NoSuchFile,
)

EXECUTABLE = Path(__file__).parent / "bin" / "nicolo"
PROGRESS_SECONDS = 1.0


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


ModelLike = str | os.PathLike[str] | bytes | bytearray | memoryview | ModelProto


class Serialised(NamedTuple):
    """A model in memory."""

    model: bytes
    data_files: Mapping[str, bytes]
    """Its external data, by the paths that it names."""
    name: str = "model"
    """What messages call it."""


Source = Path | Serialised


@dataclass(frozen=True, kw_only=True)
class CompileOptions:
    """The options of `nicolo compile`."""

    provider: Literal["tuned", "portable"] = "tuned"
    cpu: str | Sequence[str] | None = None
    """A CPU or level, or several for a library that picks one when it loads."""
    target: str | None = None
    dims: Mapping[str, int] = field(default_factory=dict)
    """Sizes for named dimensions."""
    shapes: Mapping[str, Sequence[int | None]] = field(default_factory=dict)
    """Shapes for inputs, with None for a dimension that stays dynamic."""
    overridable: Sequence[str] = ()
    """Initialisers that become inputs."""
    kernels: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = ()
    """Manifests of custom kernels, of which an earlier overrides a later."""

    def manifests(self) -> list[Path]:
        paths = [self.kernels] if isinstance(self.kernels, str | os.PathLike) else self.kernels
        return [Path(path).absolute() for path in paths]

    def kernel_arguments(self) -> list[str]:
        return [f"--kernels={path}" for path in self.manifests()]

    def cpus(self) -> list[str]:
        if not self.cpu:
            return []
        return self.cpu.split(",") if isinstance(self.cpu, str) else list(self.cpu)

    def machine_arguments(self) -> list[str]:
        given = {"--cpu": ",".join(self.cpus()), "--target": self.target}
        return [f"{flag}={value}" for flag, value in given.items() if value]

    def import_arguments(self) -> list[str]:
        arguments = [f"--dim={name}={size}" for name, size in sorted(self.dims.items())]
        for name, shape in sorted(self.shapes.items()):
            sizes = "x".join("?" if size is None else str(size) for size in shape)
            arguments.append(f"--shape={name}={sizes}")
        return arguments + [f"--overridable={name}" for name in sorted(self.overridable)]

    def arguments(self) -> list[str]:
        given = self.machine_arguments() + self.import_arguments() + self.kernel_arguments()
        return [f"--provider={self.provider}", *given]


def source_of(model: ModelLike) -> Source:
    """The absolute path of a readable file, or a serialised model."""
    if isinstance(model, bytes | bytearray | memoryview):
        return Serialised(bytes(model), {})
    if isinstance(model, str | os.PathLike):
        path = Path(model).absolute()
        if path.exists() and not path.is_file():
            raise NoSuchFile(f"{path}: this is a directory or a device, not a file")
        try:
            path.open("rb").close()
        except OSError as error:
            raise NoSuchFile(f"{path}: {error.strerror}") from None
        return path
    if not hasattr(model, "SerializeToString"):
        raise InvalidArgument(f"expected a path, bytes or a ModelProto, got {type(model).__name__}")
    return Serialised(model.SerializeToString(), {})


def compile(model: ModelLike, output: str | os.PathLike[str], **options: Any) -> Path:
    """Writes the library `output` (libNAME.so) and NAME.h beside it, and returns its path.

    The keywords are the fields of CompileOptions.
    """
    write_library(source_of(model), Path(output), CompileOptions(**options))
    return Path(output)


def write_library(source: Source, output: Path, options: CompileOptions) -> None:
    with _as_file(source) as (folder, model):
        arguments = ["compile", model, "-o", str(output.absolute()), *options.arguments()]
        _execute(arguments, CompileError, folder)


def inspect(source: Source, options: CompileOptions) -> Any:
    """The model's signature and external data files."""
    with _as_file(source) as (folder, model):
        settings = options.import_arguments()
        refusal = CompileError if settings else InvalidProtobuf
        arguments = ["inspect", model, "--json", "--brief", *settings]
        return json.loads(_execute(arguments, refusal, folder))


def kernel_files(options: CompileOptions) -> list[Path]:
    """The manifests of custom kernels, and the files that they name."""
    if not (manifests := options.kernel_arguments()):
        return []
    listing = json.loads(_execute(["kernels", "list", "--json", *manifests], CompileError))
    return [Path(name) for name in listing["files"]]


def annotate(source: Serialised, options: CompileOptions, check: bool = False) -> bytes:
    """The model, with the types of its outputs filled in. `check` runs ONNX's checker on it."""
    with _as_file(source) as (folder, model):
        settings = options.kernel_arguments() + ["--check"] * check
        with tempfile.TemporaryDirectory(prefix="nicolo-") as output_directory:
            output = Path(output_directory, "annotated.onnx")
            _execute(["annotate", model, "-o", str(output), *settings], CompileError, folder)
            return output.read_bytes()


def identity(options: CompileOptions) -> str:
    """Names this build of the compiler, and the CPU that it would compile for."""
    return _execute(["identity", *options.machine_arguments()], CompileError)


@contextlib.contextmanager
def _as_file(source: Source) -> Iterator[tuple[str | None, str]]:
    """A working folder and a path, such that no message names a temporary folder."""
    if isinstance(source, Path):
        yield None, str(source)
        return
    name = re.sub(r"\W", "_", source.name, flags=re.ASCII)[:100] or "model"
    while any(name in Path(file).parts for file in source.data_files):
        name += "_"
    with tempfile.TemporaryDirectory(prefix="nicolo-") as folder:
        for file, content in {name: source.model, **source.data_files}.items():
            Path(folder, file).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, file).write_bytes(content)
        yield folder, name


def _execute(arguments: list[str], refusal: type[Error], folder: str | None = None) -> str:
    for argument in arguments:
        if "\0" in argument:
            raise InvalidArgument(f"the compile option {argument!r} contains a NUL character")
    with subprocess.Popen(
        [EXECUTABLE, *arguments],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            if arguments[0] == "compile" and sys.stderr and sys.stderr.isatty():
                output, message = _wait_with_progress(process, os.path.basename(arguments[1]))
            else:
                output, message = process.communicate()
        except BaseException:  # Such as Ctrl-C. This signal lets it remove its unfinished files.
            process.terminate()
            process.wait()
            raise
    message = message.strip()
    if process.returncode < 0:
        cause = signal.strsignal(-process.returncode)
        raise CompileError(MultilineMessage(f"the compiler died: {cause}\n{message}"))
    if process.returncode:
        raise (refusal if process.returncode == 1 else InvalidArgument)(MultilineMessage(message))
    if message:
        warnings.warn(message, stacklevel=2)
    return output


def _wait_with_progress(process: "subprocess.Popen[str]", name: str) -> tuple[str, str]:
    """Until the process ends, keeps one line on the terminal up to date. It erases that line."""
    start, line = time.monotonic(), ""
    try:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=PROGRESS_SECONDS)
            line = f"nicolo: compiling {name!r}, {time.monotonic() - start:.0f} s"
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
    finally:
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)
