"""ONNX Runtime's functions for the whole process. Nicolo has one device, and no log."""

PROVIDER = "CPUExecutionProvider"


def get_available_providers() -> list[str]:
    return [PROVIDER]


def get_all_providers() -> list[str]:
    return [PROVIDER]


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(level: int) -> None:
    """Has no effect: Nicolo reports through exceptions and Python's warnings."""


def set_default_logger_verbosity(level: int) -> None:
    """Has no effect: Nicolo reports through exceptions and Python's warnings."""


def disable_telemetry_events() -> None:
    """Has no effect: Nicolo never reports its use."""


def enable_telemetry_events() -> None:
    """Has no effect: Nicolo never reports its use."""


def preload_dlls(*arguments: object, **keywords: object) -> None:
    """Has no effect: it loads the libraries of ONNX Runtime's GPU providers."""
