"""InferenceSession, with ONNX Runtime's interface."""

import copy
import copyreg
import dataclasses
import os
import tempfile
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from nicolo import library, values
from nicolo._native import Library, RunOptions, Session
from nicolo.binding import IOBinding
from nicolo.cache import CachedModel
from nicolo.compiler import CompileOptions, ModelLike, Serialised, Source, source_of
from nicolo.errors import Error, InvalidArgument
from nicolo.options import SessionOptions
from nicolo.ortvalue import OrtValue, wrap_output
from nicolo.settings import PROVIDER
from nicolo.types import ModelMetadata, NodeArg

Providers = Sequence[str | tuple[str, Mapping[str, Any]]] | None
ProviderOptions = Sequence[Mapping[str, Any]] | None

# What `_open` makes, and a pickle leaves out.
LOADED = ("_model", "_library_file", "_variants", "_signature", "_compile_options")


class InferenceSession(Session):
    """A model, ready to run. Any number of threads may call `run` at once.

    It opens an ONNX file, a serialised model or a ModelProto, which it compiles unless the cache
    holds the result, or a library that `nicolo compile` wrote.
    """

    def __init__(
        self,
        path_or_bytes: ModelLike,
        sess_options: SessionOptions | None = None,
        providers: Providers = None,
        provider_options: ProviderOptions = None,
        **tuning: object,
    ) -> None:
        """Further keywords, such as `disabled_optimizers`, only tune ONNX Runtime."""
        Session.__init__(self)
        _check_providers(providers, provider_options)
        self._providers = [PROVIDER]
        self._provider_options: dict[str, dict[str, str]] = {PROVIDER: {}}
        if not isinstance(sess_options, SessionOptions | None):
            raise InvalidArgument(f"expected a nicolo.SessionOptions, got {type(sess_options)}")
        self._sess_options = copy.deepcopy(sess_options) if sess_options else SessionOptions()
        self._sess_options._check()
        source = source_of(path_or_bytes)
        is_path = isinstance(path_or_bytes, str | os.PathLike)
        self._model_path = str(path_or_bytes) if is_path else None
        self._model_bytes = source.model if isinstance(source, Serialised) else None
        self._open(source)

    def _open(self, source: Source) -> None:
        options = self._sess_options
        self._compile_options = options.compile_options
        self._variants: dict[object, Library] = {}
        self._model: CachedModel | None = None
        if isinstance(source, Path) and library.is_library(source):
            if self._compile_options != CompileOptions() or options._free_dimensions:
                raise InvalidArgument(f"{source}: compile options cannot change a library")
            self._library_file = library.LibrarySnapshot(source)
            self._library = self._library_file.load(options.intra_op_num_threads)
            self._signature = self._library.signature
            return

        self._model = CachedModel(source)
        self._signature = self._model.inspect(self._compile_options)
        named = {size for argument in self._signature.inputs for size in argument.shape}
        if fixed := {name: n for name, n in options._free_dimensions.items() if name in named}:
            dims = {**self._compile_options.dims, **fixed}
            self._compile_options = dataclasses.replace(self._compile_options, dims=dims)
            self._signature = self._model.inspect(self._compile_options)
        if not any(argument.value_type.lacks_rank() for argument in self._signature.inputs):
            self._library = self._library_for({})

    def get_inputs(self) -> list[NodeArg]:
        return [argument for argument in self._signature.inputs if not argument.has_default]

    def get_outputs(self) -> list[NodeArg]:
        return list(self._signature.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        compiled_in = [argument for argument in self._signature.inputs if argument.has_default]
        return compiled_in + self._signature.frozen

    def get_modelmeta(self) -> ModelMetadata:
        return self._signature.metadata

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    def set_providers(
        self, providers: Providers = None, provider_options: ProviderOptions = None
    ) -> None:
        _check_providers(providers, provider_options)

    def disable_fallback(self) -> None:
        """Has no effect: there is no second provider to fall back to."""

    enable_fallback = disable_fallback

    def end_profiling(self) -> str:
        """The name of no file, since profiling cannot have been enabled."""
        return ""

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on a new thread, which calls `callback(outputs, user_data, error_text)`."""
        feed = dict(input_feed)

        def work() -> None:
            try:
                outputs, problem = Session.run(self, output_names, feed, run_options), ""
            except Error as error:
                outputs, problem = [], str(error)
            callback(outputs, user_data, problem)

        threading.Thread(target=work, name="nicolo-run").start()

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        outputs = Session.run(self, output_names, input_dict_ort_values, run_options)
        return [wrap_output(output) for output in outputs]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if not iobinding._buffers:
            raise InvalidArgument("no output is bound; call bind_output")
        names = list(iobinding._buffers)
        # The array of a packed value is read-only, so the run does not write to it.
        buffers = [buffer and buffer._value for buffer in iobinding._buffers.values()]
        iobinding._receive(self._run_into(names, iobinding._feed, run_options, buffers))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the model and its data files, so it opens on any host."""
        contents = self._model.serialise() if self._model else self._library_file.read_files()
        state = {name: value for name, value in vars(self).items() if name not in LOADED}
        return copyreg.__newobj__, (type(self),), (state, contents)  # type: ignore[attr-defined]

    def __setstate__(
        self, pickled: tuple[dict[str, Any], Serialised | library.LibraryFiles]
    ) -> None:
        Session.__init__(self)
        state, contents = pickled
        vars(self).update(state)
        if isinstance(contents, Serialised):
            self._open(contents)
            return
        with tempfile.TemporaryDirectory(prefix="nicolo-") as directory:
            self._open(library.write_files(contents, Path(directory)))

    def _library_for(self, feed: Mapping[str, Any]) -> Library:
        """Called by `run` when a feed overrides initialisers, or gives inputs their ranks."""
        overridden = [a for a in self._signature.frozen if feed.get(a.name) is not None]
        ranks = {
            argument.name: rank
            for argument in self._signature.inputs + overridden
            if argument.value_type.lacks_rank()
            and (rank := values.rank_of(argument, feed.get(argument.name))) is not None
        }
        names = tuple(argument.name for argument in overridden)
        if self._library and not names:
            return self._library
        if self._model is None:
            raise InvalidArgument(
                f"input '{names[0]}' is a constant in this library; "
                f"compile it with --overridable {names[0]}"
            )
        key = names, tuple(ranks.items())
        if key not in self._variants:
            options = self._compile_options
            options = dataclasses.replace(
                options,
                shapes={**options.shapes, **{name: [None] * rank for name, rank in ranks.items()}},
                overridable=[*options.overridable, *names],
            )
            threads = self._sess_options.intra_op_num_threads
            self._variants[key] = self._model.load(options, threads)
        return self._variants[key]


def _check_providers(providers: Providers, provider_options: ProviderOptions) -> None:
    providers = [providers] if isinstance(providers, str) else providers or ()
    if providers and provider_options and len(providers) != len(provider_options):
        raise InvalidArgument("providers and provider_options differ in length")
    for provider in providers:
        if (name := provider if isinstance(provider, str) else provider[0]) != PROVIDER:
            warnings.warn(f"Nicolo has no {name}, and runs the model on the CPU", stacklevel=3)
