"""Seeded random models, run against ONNX Runtime and shrunk when they disagree."""
