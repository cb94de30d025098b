"""Finds a model's library under a digest of everything that went into it, or compiles it."""

import contextlib
import dataclasses
import errno
import hashlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nicolo import compiler, library
from nicolo._native import Library, get_file_system_type
from nicolo.compiler import CompileOptions, ModelLike, Serialised, Source
from nicolo.errors import CompileError, Fail
from nicolo.store import JSON_SUFFIX, SCRATCH_LIBRARY, Store
from nicolo.types import Signature

# A file written this recently could be written again without a change in its time stamps.
SETTLING_NS = 2_000_000_000
# The file systems that update the time stamps at the first store to a clean page of a shared
# mapping, by their `f_type`. tmpfs does not, and read-only images may repeat inodes and stamps.
TRUSTED_FILE_SYSTEMS = {
    0xEF53: "ext4",
    0x58465342: "xfs",
    0x9123683E: "btrfs",
    0xF2F52010: "f2fs",
    0xCA451A4E: "bcachefs",
    0x2FC12FC1: "zfs",
    0x6969: "nfs",
    0x794C7630: "overlay",
}
UNREADABLE = "unreadable"
FULL_DISK = os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT)
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class CachedModel:
    """A model as it was when this object was made. It refuses to compile what it has become."""

    def __init__(self, source: Source, is_public: bool = False) -> None:
        """With `is_public`, all entries go to the store that every user can read."""
        self._source = source
        self._random_counter = library.create_random_counter()
        self._store = Store(is_public)
        self._public_store = Store(is_public=True, creates_folder=False)
        # The first is written to, and all are read.
        self._stores = [self._store] if is_public else [self._store, self._public_store]
        if self._public_store.problem:
            self._store.warn_if_unusable()
        self._files: dict[str, Path] = {}
        if isinstance(source, Path):
            self._files[""] = source
            self._digests = {"": _digest(source, self._stores)}
        else:
            contents = {"": source.model, **source.data_files}
            self._digests = {name: hashlib.sha256(c).hexdigest() for name, c in contents.items()}

    def inspect(self, options: CompileOptions) -> Signature:
        """A model that is a file needs this before `load`, to learn of its data files."""
        build, _ = _identity(options, self._stores)
        name = _key(build, self._digests[""], *options.import_arguments()) + JSON_SUFFIX
        declared = _read_first(self._stores, name)
        if not declared:
            declared = compiler.inspect(self._source, options)
            self._check_unchanged()
            self._store.write(name, declared)
        if isinstance(self._source, Path):
            for file in declared["data_files"]:
                self._files[file] = self._source.parent / file
                self._digests.setdefault(file, _digest(self._files[file], self._stores))
        return Signature.from_json(declared)

    def load(self, options: CompileOptions, threads: int) -> Library:
        store, forbidden = self._store, os.environ.get("NICOLO_NO_COMPILE", "") not in ("", "0")
        options = _with_default_cpu(options)
        stem, name = self._name(options)
        if found := self._load_first([name], threads):
            return found
        if not options.cpu:
            # The cache was filled ahead of time. Later levels sort last, and are the faster.
            entries = self._public_store.names(f"{stem}-cpu-*.so")
            if forbidden or not store.writable or store.is_shared():
                entries += store.names(f"{stem}-cpu-*.so")
            levels = sorted(entries, key=lambda name: name.rpartition("-")[0], reverse=True)
            if found := self._load_first(levels, threads):
                return found
        if forbidden:
            subject = self._source if isinstance(self._source, Path) else "the model"
            raise CompileError(
                f"{subject} has no library for this CPU in {store.folder}"
                f"{f' ({store.problem})' if store.problem else ''}, and NICOLO_NO_COMPILE forbids "
                "compiling; add one with nicolo.fill_cache"
            )
        if not self._public_store.problem:  # The warning was withheld in case of a hit there.
            store.warn_if_unusable()
        with store.lock(name):
            if found := self._load_first([name], threads):
                return found
            try:
                with self._compile(options, name) as fresh:
                    loaded = library.load(fresh, threads, self._random_counter)
                    if UNREADABLE not in self._digests.values():  # The key would not cover a file.
                        store.keep(fresh, name)
                    return loaded
            except CompileError as error:
                if not store.writable or not any(reason in str(error) for reason in FULL_DISK):
                    raise
        store.writable = False  # The temporary folder may have room.
        return self.load(options, threads)

    def fill(self, options: CompileOptions) -> Path:
        store, (_, name) = self._store, self._name(options)
        if not store.writable:
            raise Fail(
                f"cannot fill the cache {store.folder}: {store.problem or 'it is read-only'}"
            )
        if not store.find(name):
            with self._compile(options, name) as fresh:
                if UNREADABLE in self._digests.values():
                    raise Fail("cannot cache a model with a data file whose name is not UTF-8")
                if not store.keep(fresh, name):
                    raise Fail(f"the cache {store.folder} is too full or too small for the library")
        return store.folder / name

    def serialise(self) -> Serialised:
        if isinstance(self._source, Serialised):
            return self._source
        contents = {}
        for name, file in self._files.items():
            with contextlib.suppress(OSError):
                contents[name] = file.read_bytes()
        self._check_unchanged()
        return Serialised(contents.pop(""), contents)

    def _name(self, options: CompileOptions) -> tuple[str, str]:
        """The start that a library's name has for any CPU, and the whole name."""
        build, machine = _identity(options, self._stores)
        arguments = dataclasses.replace(options, cpu=None).arguments()
        kernels = [_digest(file, self._stores) for file in compiler.kernel_files(options)]
        stem = _key(build, sorted(self._digests.items()), kernels, *arguments)
        cpus = options.cpus()
        level = f"cpu-{max(cpus)}-" if cpus and "native" not in cpus else ""
        return stem, f"{stem}-{level}{_key(machine)[:16]}.so"

    def _load_first(self, names: list[str], threads: int) -> Library | None:
        for entry in filter(None, (store.find(name) for name in names for store in self._stores)):
            with contextlib.suppress(OSError, Fail):  # It has just gone, or is for a newer CPU.
                return library.load(entry, threads, self._random_counter)
        return None

    @contextlib.contextmanager
    def _compile(self, options: CompileOptions, name: str) -> Iterator[Path]:
        with self._store.scratch() as scratch:
            fresh = Path(scratch, SCRATCH_LIBRARY)
            compiler.write_library(self._source, fresh, options)
            self._check_unchanged()
            if options.kernels and self._name(options)[1] != name:
                raise Fail("a manifest or one of its files changed during the compile")
            yield fresh

    def _check_unchanged(self) -> None:
        for name, file in self._files.items():
            if _digest(file, self._stores) != self._digests[name]:
                raise Fail(f"{file}: the file has changed or gone since the session opened it")


def fill_cache(model: ModelLike, **options: Any) -> Path:
    """Compiles a model into the cache, lets every user read that entry, and returns it.

    The keywords are the fields of CompileOptions. With `cpu="x86-64-v3"`, say, a session on any
    machine of that level finds the library.
    """
    settings = _with_default_cpu(CompileOptions(**options))
    cached = CachedModel(compiler.source_of(model), is_public=True)
    cached.inspect(settings)
    return cached.fill(settings)


def _with_default_cpu(options: CompileOptions) -> CompileOptions:
    return dataclasses.replace(options, cpu=options.cpu or os.environ.get("NICOLO_CPU") or None)


def _identity(options: CompileOptions, stores: list[Store]) -> tuple[str, str]:
    """The compiler's build and the CPU, remembered until either the file or the boot changes."""
    boot = BOOT_ID.read_text() if BOOT_ID.exists() else os.getpid()
    stamps = _stamps(compiler.EXECUTABLE.stat())
    name = _key(boot, *stamps, *options.machine_arguments()) + JSON_SUFFIX
    identity = _read_first(stores, name)
    if not identity:
        identity = compiler.identity(options)
        stores[0].write(name, identity)
    build, _, machine = identity.partition("target:")
    return build, machine


def _read_first(stores: list[Store], name: str) -> Any:
    return next(filter(None, (store.read(name) for store in stores)), None)


def _key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _stamps(status: os.stat_result) -> tuple[int, ...]:
    # Unlike the time of modification, ctime cannot be set back.
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(path: Path, stores: list[Store]) -> str:
    """A digest of the content. It is remembered only if any later write changes the stamps."""
    try:
        if not path.is_file():
            return UNREADABLE
        with path.open("rb") as file:  # Opening makes NFS refresh the stamps.
            now, status = time.time_ns(), os.fstat(file.fileno())
            name = _key(str(path), *_stamps(status)) + JSON_SUFFIX
            if remembered := _read_first(stores, name):
                return str(remembered)
            is_cacheable = (
                stores[0].writable
                and now - status.st_ctime_ns > SETTLING_NS
                and _protect_mapped_pages(file.fileno())
            )
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return UNREADABLE  # The compiler will say why.
    if is_cacheable:
        stores[0].write(name, digest)
    return digest


def _protect_mapped_pages(descriptor: int) -> bool:
    """Makes the next store through any shared mapping of the file update its time stamps.

    A store to a dirty page changes no stamp. Writing the pages back makes them read-only again, so
    that the next store faults. Returns False if the file system gives no such guarantee.
    """
    if get_file_system_type(descriptor) not in TRUSTED_FILE_SYSTEMS:
        return False
    try:
        os.fdatasync(descriptor)
    except OSError:
        return False
    return True
