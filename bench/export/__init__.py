"""Exports PyTorch models to ONNX. It runs in an environment of its own: see sources.py."""
