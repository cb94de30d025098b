"""Runs libraries in a C program, driver.c, which may be under an emulator. One serves for many."""

import contextlib
import math
import os
import struct
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from nicolo import CompileOptions, Fail, compiler, values
from nicolo.types import ELEMENTS, MAP, OPTIONAL, STRING, TENSOR, Signature, dtype_of

LOAD, RUN = range(2)


def build_driver(folder: Path, c_compiler: str = "gcc") -> Path:
    source, program = Path(__file__).with_suffix(".c"), folder / "driver"
    subprocess.run([c_compiler, "-O2", source, "-ldl", "-pthread", "-o", program], check=True)
    return program


def _numbers(*numbers: int) -> bytes:
    return struct.pack(f"{len(numbers)}q", *numbers)


def _counted(content: bytes) -> bytes:
    return _numbers(len(content)) + content


def _encode(value: values.Canonical) -> bytes:
    kind, element, content = value
    if isinstance(content, list):
        return _numbers(kind, 0, 1, len(content)) + b"".join(map(_encode, content))
    parts = content.ravel().tolist() if element == STRING else [content.tobytes()]
    return _numbers(kind, element, content.ndim, *content.shape) + b"".join(map(_counted, parts))


class Driver:
    """Holds one library at a time. If that crashes the process, the next load starts another."""

    def __init__(self, *command: str | Path) -> None:
        self._command = command
        self._process: subprocess.Popen[bytes] | None = None

    def close(self) -> int | None:
        """Returns the exit status."""
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(BrokenPipeError):
                process.communicate()
        return process.wait() if process else None

    def load(self, library: Path, threads: int = 1) -> str:
        """Returns the CPU whose code the library has picked."""
        request = _numbers(LOAD) + _counted(os.fsencode(library.absolute())) + _numbers(threads)
        if not self._process:
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(self._command, stdin=pipe, stdout=pipe)
            request = (
                bytes(dtype_of(e).itemsize if e in ELEMENTS else 0 for e in range(64)) + request
            )
        self._signature = Signature.from_json(compiler.inspect(library, CompileOptions()))
        self._ask(request)
        return self._read_counted().decode()

    def run(self, feed: Mapping[str, Any]) -> list[Any]:
        return self.repeat(feed, 0)[0]

    __call__ = run

    def repeat(
        self, feed: Mapping[str, Any], seconds: float
    ) -> tuple[list[Any], npt.NDArray[np.float64]]:
        """The outputs, and the seconds that each run took."""
        inputs = [values.canonical(port, feed.get(port.name)) for port in self._signature.inputs]
        self._ask(_numbers(RUN, int(seconds * 1e9)) + b"".join(map(_encode, inputs)))
        times = np.frombuffer(self._read_counted(), np.int64) / 1e9
        return [self._read_value() for _ in self._signature.outputs], times

    def _ask(self, request: bytes) -> None:
        assert self._process and self._process.stdin
        self._process.stdin.write(request)
        self._process.stdin.flush()
        if error := self._read_counted():
            raise Fail(error.decode(errors="replace"))

    def _read(self, size: int) -> bytes:
        assert self._process and self._process.stdout
        if len(content := self._process.stdout.read(size)) < size:
            raise ChildProcessError(f"the driver ended with status {self.close()}")
        return content

    def _read_numbers(self, count: int) -> Sequence[int]:
        return struct.unpack(f"{count}q", self._read(8 * count))

    def _read_counted(self) -> bytes:
        return self._read(*self._read_numbers(1))

    def _read_value(self) -> Any:
        kind, element, rank = self._read_numbers(3)
        shape = self._read_numbers(rank)
        if kind == TENSOR and element == STRING:
            strings = [self._read_counted().decode() for _ in range(math.prod(shape))]
            return np.array(strings, object).reshape(shape)
        if kind == TENSOR:
            return np.frombuffer(self._read_counted(), dtype_of(element)).reshape(shape)
        items = [self._read_value() for _ in range(shape[0])]
        if kind == MAP:
            columns = (c.tolist() if isinstance(c, np.ndarray) else c for c in items)
            return dict(zip(*columns, strict=True))
        return next(iter(items), None) if kind == OPTIONAL else items
