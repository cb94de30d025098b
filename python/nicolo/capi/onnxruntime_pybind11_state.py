"""Where ONNX Runtime keeps its exceptions, and its classes too."""

from nicolo import *  # noqa: F403
