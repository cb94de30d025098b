"""Reads the headers of a 64-bit little-endian ELF file."""

import os
import struct
from typing import NamedTuple

from nicolo.errors import InvalidLibrary

PT_LOAD, PF_R = 1, 4


class Segment(NamedTuple):
    kind: int
    flags: int
    offset: int
    address: int
    size: int


class ElfFile:
    def __init__(self, descriptor: int) -> None:
        """Refuses a truncated file: dlopen would map it, and the process would die of SIGBUS."""
        self._descriptor, self._size = descriptor, os.fstat(descriptor).st_size
        header = struct.unpack("<32xQQ8xH2xHH", self._read_bytes(0, 64))
        segment_table, self._section_table, segment_count = header[:3]
        self._section_count, self._name_section_index = header[3:]
        table = self._read_table(segment_table, segment_count, "<IIQQ8xQ16x")
        self.segments = [Segment(*fields) for fields in table]
        for segment in self.segments:
            self._check_range(segment.offset, segment.size)

    def read_section(self, name: bytes) -> bytes | None:
        sections = self._read_table(self._section_table, self._section_count, "<I20xQQ24x")
        if self._name_section_index >= len(sections):
            return None
        names = self._read_bytes(*sections[self._name_section_index][1:])
        for name_offset, offset, size in sections:
            if names.startswith(name + b"\0", name_offset):
                return self._read_bytes(offset, size)
        return None

    def _read_table(self, offset: int, count: int, layout: str) -> list[tuple[int, ...]]:
        table = self._read_bytes(offset, count * struct.calcsize(layout))
        return list(struct.iter_unpack(layout, table))

    def _read_bytes(self, offset: int, size: int) -> bytes:
        self._check_range(offset, size)
        return os.pread(self._descriptor, size, offset)

    def _check_range(self, offset: int, size: int) -> None:
        if offset + size > self._size:
            raise InvalidLibrary("the library is truncated or damaged")
