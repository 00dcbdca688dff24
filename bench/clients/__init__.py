"""Runs packages that were written for ONNX Runtime on it and on Twite: `make bench-clients`."""
