from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from nicolo.library import OpenFile, RandomCounter
from nicolo.types import Signature

__version__: str

def get_file_system_type(descriptor: int, /) -> int: ...

class Library:
    is_trim_scheduled: bool
    def __init__(self, path: bytes, threads: int, random_counter: RandomCounter, /) -> None: ...
    def map_segment(self, file: OpenFile, address: int, offset: int, size: int, /) -> None: ...
    def set_weights(self, contents: npt.NDArray[np.uint8], file: OpenFile | None, /) -> None: ...
    def create_context(self) -> None: ...
    def trim_idle_contexts(self) -> bool: ...
    @property
    def signature(self) -> Signature: ...
    def run(self, feed: dict[str, Any], /) -> list[Any]: ...
    def run_if_fits(self, returns_tuple: bool, arguments: tuple[Any, ...], /) -> Any: ...

class Dispatcher:
    def __init__(self, constants: int, may_grow: bool, direct: bool, /) -> None: ...
    def call(
        self, inputs: tuple[Any, ...], attributes: tuple[Any, ...], out: Any, count: int | None, /
    ) -> Any: ...

class RunOptions:
    terminate: bool
    _trims_context: bool

class Session:
    _library: Library | None
    def _run_into(
        self,
        names: list[str],
        feed: Mapping[str, Any],
        options: RunOptions | None,
        buffers: list[Any],
        /,
    ) -> list[Any]: ...
    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]: ...
