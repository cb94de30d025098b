"""Loads compiled libraries."""

import contextlib
import json
import mmap
import os
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import numpy as np
import numpy.typing as npt

from nicolo._native import Library
from nicolo.elf import PF_R, PT_LOAD, ElfFile, Segment
from nicolo.errors import Fail, InvalidArgument, InvalidLibrary

# Larger weights are mapped from their file, so that they load at once and processes share them.
MAX_COPIED_BYTES = 4 << 20

RandomCounter = npt.NDArray[np.uint64]
# A library, or a library with the name and the contents of its weight file.
LibraryFiles = bytes | tuple[bytes, str, bytes]


def create_random_counter() -> RandomCounter:
    """The `random_counter` of the C interface, for all contexts of one session."""
    return np.zeros(1, np.uint64)


class OpenFile:
    """A file that stays readable after it is renamed, replaced or removed."""

    def __init__(self, path: Path, descriptor: int | None = None) -> None:
        self.path = path
        flags = os.O_RDONLY | os.O_NONBLOCK  # Without O_NONBLOCK, opening a pipe would hang.
        self.descriptor = os.open(path, flags) if descriptor is None else descriptor
        weakref.finalize(self, os.close, self.descriptor).atexit = False
        status = os.fstat(self.descriptor)
        self.size, self.modification_time_ns = status.st_size, status.st_mtime_ns

    def map_contents(self) -> mmap.mmap:
        return mmap.mmap(self.descriptor, 0, prot=mmap.PROT_READ)

    def read_contents(self) -> bytes:
        self.check_unmodified()
        with self.map_contents() as contents:
            return contents[:]

    def check_unmodified(self) -> None:
        status = os.fstat(self.descriptor)
        if (status.st_size, status.st_mtime_ns) != (self.size, self.modification_time_ns):
            self.raise_modified()

    def raise_modified(self) -> NoReturn:
        raise Fail(
            f"{self.path}: the file was modified in place after the session opened it; "
            "open a new session, and replace such files by rename"
        )

    def copy_to_memory(self, skipped: range = range(0)) -> "OpenFile":
        """An anonymous file with the same contents, but for a hole at the offsets `skipped`."""
        copy = os.memfd_create("nicolo")
        try:
            os.ftruncate(copy, self.size)
            for start, end in (0, skipped.start), (skipped.stop, self.size):
                os.lseek(copy, start, os.SEEK_SET)
                while sent_bytes := os.sendfile(copy, self.descriptor, start, end - start):
                    start += sent_bytes
            self.check_unmodified()
        except BaseException:
            os.close(copy)
            raise
        return OpenFile(self.path, copy)


class LibrarySnapshot:
    """A library of the user's, which `cp` may overwrite in place while it is loaded.

    That would discard even the loader's relocations, so the library is loaded from a private copy.
    Only weights above MAX_COPIED_BYTES stay in the file, and each run checks that it is unmodified.
    """

    def __init__(self, path: Path) -> None:
        file = OpenFile(path)
        with _prefix_errors(path):
            elf = ElfFile(file.descriptor)
            weight_file_name = _read_weight_file_name(elf)
        self._weight_path = path.parent / Path(weight_file_name).name if weight_file_name else None
        self._weight_file: OpenFile | None = None
        self._mapped: tuple[OpenFile, Segment] | None = None
        skipped = range(0)
        # The compiler puts the weights in the last segment, and the loader's tables in the first.
        loaded = [segment for segment in elf.segments if segment.kind == PT_LOAD]
        if len(loaded) > 1 and (last := loaded[-1]).flags == PF_R and last.size > MAX_COPIED_BYTES:
            self._mapped, skipped = (file, last), range(last.offset, last.offset + last.size)
        self._copy = file.copy_to_memory(skipped)

    def load(self, threads: int) -> Library:
        with _prefix_errors(self._copy.path):
            name = Path(f"/proc/self/fd/{self._copy.descriptor}")
            loaded = _open_library(name, threads, create_random_counter())
            if self._mapped:
                file, segment = self._mapped
                loaded.map_segment(file, segment.address, segment.offset, segment.size)
        if self._weight_path:
            self._weight_file = _attach_weight_file(loaded, self._weight_path)
        loaded.create_context()
        return loaded

    def read_files(self) -> LibraryFiles:
        """The library and any weight file, as they were loaded."""
        library = (self._mapped[0] if self._mapped else self._copy).read_contents()
        if file := self._weight_file:
            return library, file.path.name, file.read_contents()
        return library


def write_files(files: LibraryFiles, directory: Path) -> Path:
    """Returns the path of the library."""
    weight_file_name = ""
    if isinstance(files, tuple):
        files, weight_file_name, weights = files
        (directory / weight_file_name).write_bytes(weights)
    path = directory / f"lib{weight_file_name}.so"
    path.write_bytes(files)
    return path


def is_library(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def load(path: Path, threads: int, random_counter: RandomCounter) -> Library:
    """Loads a file that is never modified, such as a cache entry."""
    with _prefix_errors(path), path.open("rb") as file:
        ElfFile(file.fileno())
        loaded = _open_library(path, threads, random_counter)
    loaded.create_context()
    return loaded


@contextlib.contextmanager
def _prefix_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except InvalidLibrary as error:
        raise InvalidLibrary(f"{path}: {error}") from None


def _open_library(path: Path, threads: int, random_counter: RandomCounter) -> Library:
    name = _spell_uniquely(path)
    try:
        return Library(os.fsencode(name), threads, random_counter)
    except InvalidLibrary as error:
        raise InvalidLibrary(str(error).removeprefix(f"{name}: ")) from None


def _read_weight_file_name(elf: ElfFile) -> str:
    """Empty if the library holds its weights, or was not compiled by Nicolo."""
    section = elf.read_section(b".nicolo.description") or b"{}"
    try:
        description = json.loads(section.partition(b"\0")[0])
        return str(description.get("library", {}).get("weight_file", ""))
    except (ValueError, AttributeError):
        raise InvalidLibrary("the library's description is damaged") from None


def _attach_weight_file(library: Library, path: Path) -> OpenFile:
    prefix = "cannot use the weights"
    try:
        file = OpenFile(path)
        if is_copied := file.size <= MAX_COPIED_BYTES:
            file = file.copy_to_memory()
        contents = np.frombuffer(file.map_contents(), np.uint8)
        library.set_weights(contents, None if is_copied else file)
        library.create_context()
    except (OSError, ValueError, InvalidArgument) as error:
        reason = getattr(error, "strerror", str(error)).removeprefix(f"{prefix}: ")
        raise InvalidArgument(f"{prefix} in '{path}': {reason}") from None
    return file


def _spell_uniquely(path: Path) -> str:
    """dlopen returns the old library for a name that it has seen, though the file was replaced.

    So the name carries the file's inode number in binary, as steps that lead nowhere.
    """
    steps = "".join("./" if bit == "1" else "/" for bit in f"{path.stat().st_ino:b}")
    return f"{path.absolute().parent}/{steps}{path.name}"
