"""The cache's folder: private, bounded in size, and safe when processes race or are killed.

An entry appears by rename and never changes. It ends with its own checksum.
"""

import contextlib
import fcntl
import json
import os
import re
import stat
import tempfile
import time
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nicolo.errors import InvalidArgument

DEFAULT_LIMIT = "10G"
# Every entry has this time of modification, so a large one that still has it need not be read.
# It is a whole second, which survives in a container image. The time of access marks the last use.
SEALED_NS = 10**18
ALWAYS_CHECKED_BYTES = 1 << 18
ABANDONED_SECONDS = 24 * 3600
BLOCK_BYTES = 4096

# Nothing else in a folder is ever removed. src/tools/CacheCommand.cpp has the same pattern.
ENTRY_NAME = re.compile(r"[0-9a-f]{64}(-nicolo\.json|(-cpu-.+)?-[0-9a-f]{16}\.so(\.lock)?)")
JSON_SUFFIX = "-nicolo.json"
# The library that a compile writes into a scratch folder, and all files that may be there.
SCRATCH_LIBRARY = "libnicolo-entry.so"
SCRATCH_NAME = re.compile(rf"{ENTRY_NAME.pattern}|(lib)?nicolo-entry\.(so|h)(\..+\.tmp)?")


class Store:
    """If the folder cannot be made or trusted, nothing is found in it and nothing is kept."""

    def __init__(self, is_public: bool = False, creates_folder: bool = True) -> None:
        """The public store, which every user can read, holds only what `fill_cache` put there."""
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        root = os.environ.get("NICOLO_CACHE_DIR") or os.path.join(home, "nicolo")
        self.folder = Path(root, "v1-public" if is_public else "v1").absolute()
        self._is_public = is_public
        self.problem = self._open(creates_folder)
        self.writable = not self.problem and os.access(self.folder, os.W_OK, effective_ids=True)

    def _open(self, creates_folder: bool) -> str | None:
        if os.environ.get("NICOLO_CACHE_DIR", "") == "" and "~" in self.folder.parts:
            return "there is no home folder"
        try:
            if creates_folder and not self.folder.is_dir():
                self.folder.mkdir(0o700, parents=True, exist_ok=True)
                if self._is_public:
                    self.folder.chmod(0o755)
            status = self.folder.stat()
        except OSError as error:
            return error.strerror
        # Whoever can write here can run code in this process, as this file's owner already can.
        if status.st_mode & 0o022 or status.st_uid not in (
            0,
            os.geteuid(),
            os.stat(__file__).st_uid,
        ):
            return "other users can write to it"
        readable = os.access(self.folder, os.R_OK | os.X_OK, effective_ids=True)
        return None if readable else "it is private to another user"

    def warn_if_unusable(self) -> None:
        if self.problem:
            message = f"cannot use the cache {self.folder}: {self.problem}; set NICOLO_CACHE_DIR"
            warnings.warn(message, stacklevel=1)

    def is_shared(self) -> bool:
        return not self.problem and bool(self.folder.stat().st_mode & 0o001)

    def names(self, pattern: str) -> list[str]:
        return [] if self.problem else [entry.name for entry in self.folder.glob(pattern)]

    def find(self, name: str) -> Path | None:
        """The entry's path, if it is there and whole."""
        if self.problem:
            return None
        entry = self.folder / name
        try:
            status = entry.stat()
            untouched = status.st_mtime_ns == SEALED_NS and status.st_size > ALWAYS_CHECKED_BYTES
            if not untouched and not _is_whole(entry):
                return None
        except OSError:
            return None
        with contextlib.suppress(OSError):
            os.utime(entry, ns=(time.time_ns(), SEALED_NS))
        return entry

    def read(self, name: str) -> Any:
        entry = self.find(name)
        with contextlib.suppress(OSError):
            return entry and json.loads(entry.read_bytes()[:-4])
        return None

    def write(self, name: str, data: object) -> None:
        if self.writable:
            with contextlib.suppress(OSError), self.scratch() as scratch:
                Path(scratch, name).write_text(json.dumps(data))
                self.keep(Path(scratch, name), name)

    def scratch(self) -> tempfile.TemporaryDirectory[str]:
        """A folder to write an entry in."""
        if self.writable:
            with contextlib.suppress(OSError):
                return tempfile.TemporaryDirectory(prefix="scratch-", dir=self.folder)
        return tempfile.TemporaryDirectory(prefix="nicolo-")

    def keep(self, fresh: Path, name: str) -> bool:
        """Moves a file from `scratch` into the cache. One that is full only costs time."""
        limit = _limit()
        size = fresh.stat().st_size
        if not self.writable or size > limit:
            return False
        try:
            with fresh.open("ab") as file:
                file.write(_checksum(fresh).to_bytes(4, "little"))
                file.flush()
                if file.tell() > ALWAYS_CHECKED_BYTES:
                    os.fsync(file.fileno())
            # A private folder protects its entries, until its owner chooses to open it to others.
            is_exposed = not self._is_public and self.folder.stat().st_mode & 0o011
            fresh.chmod(0o600 if is_exposed else 0o644)
            os.utime(fresh, ns=(time.time_ns(), SEALED_NS))
            fresh.rename(self.folder / name)
            # Listing a large cache costs more than a small compile, so most of those skip it.
            if max(size, BLOCK_BYTES) * 1000 > limit or name.startswith("0"):
                self._trim(limit)
        except OSError:
            return False
        return True

    @contextlib.contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Spares processes from making one entry side by side. Nothing else relies on it."""
        with contextlib.ExitStack() as stack:
            if self.writable:
                with contextlib.suppress(OSError):
                    path = self.folder / f"{name}.lock"
                    file = stack.enter_context(path.open("wb"))
                    fcntl.flock(file, fcntl.LOCK_EX)
                    # Closing alone would leave it locked in a child that was forked meanwhile.
                    stack.callback(fcntl.flock, file, fcntl.LOCK_UN)
                    stack.callback(path.unlink, missing_ok=True)
            yield

    def _trim(self, limit: int) -> None:
        """Removes the entries used longest ago, and what killed compiles have left."""
        entries = []
        for entry in self.folder.iterdir():
            with contextlib.suppress(FileNotFoundError):
                status = entry.lstat()
                if stat.S_ISREG(status.st_mode) and ENTRY_NAME.fullmatch(entry.name):
                    entries.append((status.st_atime_ns, max(status.st_size, BLOCK_BYTES), entry))
                elif (
                    stat.S_ISDIR(status.st_mode)
                    and entry.name.startswith("scratch-")
                    and time.time() - status.st_mtime > ABANDONED_SECONDS
                ):
                    _remove_scratch(entry)
        for _, size, entry in sorted(entries, reverse=True):
            limit -= size
            if limit < 0:
                entry.unlink(missing_ok=True)


def _remove_scratch(directory: Path) -> None:
    """Leaves a directory alone if it holds any file that a compile does not write."""
    with contextlib.suppress(OSError):
        files = list(directory.iterdir())
        if all(SCRATCH_NAME.fullmatch(file.name) for file in files):
            for file in files:
                file.unlink()
            directory.rmdir()


def _limit() -> int:
    setting = os.environ.get("NICOLO_CACHE_SIZE") or DEFAULT_LIMIT
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([KMGT]?)(?:I?B)?", setting.upper())
    if not match:
        raise InvalidArgument(f"NICOLO_CACHE_SIZE is {setting!r}; expected a size such as 500M")
    return int(float(match[1]) * 1024 ** ["", "K", "M", "G", "T"].index(match[2]))


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _is_whole(entry: Path) -> bool:
    """Any bytes that are followed by their own CRC-32 have this one."""
    return _checksum(entry) == 0x2144DF1C
