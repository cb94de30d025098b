"""The private modules of ONNX Runtime that programs import from."""

from nicolo.capi import onnxruntime_pybind11_state

__all__ = ["onnxruntime_pybind11_state"]
