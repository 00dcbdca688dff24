"""The node tests of ONNX's backend suite, and which of them count."""

import functools
import warnings

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests

NAMES = "FLOAT FLOAT16 BFLOAT16 DOUBLE COMPLEX64 INT4 UINT4 INT8 UINT8 INT16 UINT16 INT32 UINT32"
TYPES = {getattr(TensorProto, name) for name in [*NAMES.split(), "INT64", "UINT64", "BOOL"]}
OTHER_DOMAINS = {"ai.onnx.ml", "ai.onnx.training", "ai.onnx.preview.training"}


@functools.cache
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return load_model_tests(kind="node")


def is_plain(case):
    """Whether its ends are tensors of numbers, and its operators those of networks."""
    graph = case.model.graph
    ends = [*graph.input, *graph.output]
    return all(end.type.tensor_type.elem_type in TYPES for end in ends) and not any(
        node.domain in OTHER_DOMAINS for node in graph.node
    )


def is_inference(case):
    """Whether it is outside training, image decoding and text normalisation."""
    return not case.name.startswith("test_training_") and not any(
        node.domain.endswith(".training") or node.op_type in ("ImageDecoder", "StringNormalizer")
        for node in case.model.graph.node
    )


def as_array(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic | int | float) else value
