"""Makes `import onnxruntime` give Nicolo's sessions."""

import importlib
import importlib.machinery
import sys
from types import ModuleType
from typing import Any

import nicolo

# The release whose behaviour Nicolo follows. Libraries compare it with the least that they need.
ORT_VERSION = "1.26.0"

# What is taken over from an installed ONNX Runtime. Its enums stay, as its tools accept no others.
REPLACED = frozenset(
    {
        "IOBinding",
        "InferenceSession",
        "ModelMetadata",
        "NodeArg",
        "OrtValue",
        "RunOptions",
        "SessionOptions",
        "get_all_providers",
        "get_available_providers",
        "get_device",
    }
)
PRIVATE_MODULES = (
    "_pybind_state",
    "onnxruntime_inference_collection",
    "onnxruntime_pybind11_state",
)


def replace_onnxruntime() -> None:
    """Makes code that imports `onnxruntime` from now on run its sessions on Nicolo.

    ONNX Runtime need not be installed. If it is, its own tools keep using it.
    """
    if isinstance(sys.modules.get("onnxruntime"), _StandIn | _Redirected):
        return
    try:
        installed = importlib.import_module("onnxruntime")
    except ImportError:
        installed = None
    if installed is None or not hasattr(installed, "InferenceSession"):  # An uninstall's leftovers.
        _add_stand_ins()
        return
    vars(installed)["_own_objects"] = {name: getattr(installed, name, None) for name in REPLACED}
    installed.__class__ = _Redirected


class _Redirected(ModuleType):
    """The installed package, which shows its own sessions only to the code inside it.

    Its tools need them to write optimised models.
    """

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        if name not in REPLACED or value is not self._own_objects[name]:
            return value
        # By file and not by name, since the tools also import one another as top-level modules.
        caller = sys._getframe(1).f_globals.get("__file__") or ""
        return value if caller.startswith(f"{self.__path__[0]}/") else getattr(nicolo, name)


class _StandIn(ModuleType):
    """The package, or one of its private modules, where none is installed."""

    def __init__(self, name: str) -> None:
        super().__init__(name, "Nicolo, in the place of ONNX Runtime.")
        self.__spec__ = importlib.machinery.ModuleSpec(name, None, is_package=True)
        self.__path__: list[str] = []
        self.__file__ = nicolo.__file__
        vars(self).update({public: getattr(nicolo, public) for public in nicolo.__all__})
        self.__version__ = ORT_VERSION


def _add_stand_ins() -> None:
    names = ["onnxruntime", "onnxruntime.capi"]
    for name in names + [f"onnxruntime.capi.{private}" for private in PRIVATE_MODULES]:
        sys.modules[name] = _StandIn(name)
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(sys.modules[parent], child, sys.modules[name])
