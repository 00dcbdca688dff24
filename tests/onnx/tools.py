"""ONNX Runtime's converters and quantisers, each with its default settings.

A tool reads the file `source`, which holds one of small_networks.py's, and writes `target`.
"""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization.execution_providers import qnn
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.tools import onnx_model_utils
from onnxruntime.transformers import float16, optimizer
from onnxruntime.transformers.onnx_model import OnnxModel

MODEL_TYPES = {"bert": "bert", "cnn": "vit", "decoder": "gpt2"}
Level = onnxruntime.GraphOptimizationLevel


def typed_for(path, arrays):
    """A tool may have changed the inputs' types."""
    inputs = {x.name: x.type.tensor_type.elem_type for x in onnx.load(path).graph.input}
    dtype = onnx.helper.tensor_dtype_to_np_dtype
    return {name: x.astype(dtype(inputs[name])) for name, x in arrays.items() if name in inputs}


class Samples(quantization.CalibrationDataReader):
    def __init__(self, source, network):
        rng = np.random.default_rng(2)
        self.left = iter([typed_for(source, network.inputs(rng)) for _ in range(2)])

    def get_next(self):
        return next(self.left, None)


def session(path, level=Level.ORT_DISABLE_ALL, saved=""):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.optimized_model_filepath = level, saved
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    # Or, on x86 without VNNI, its 8-bit products saturate.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(path, options)


def fuse(source, target, network):
    """optimize_model's two stages. It would import PyTorch for the first, and not use it."""
    session(source, Level.ORT_ENABLE_BASIC, target)
    fused = optimizer.optimize_model(target, MODEL_TYPES[network.name], opt_level=0)
    fused.save_model_to_file(target)


def optimise(source, target, _):
    session(source, Level.ORT_ENABLE_EXTENDED, target)


def preprocess(source, target, _):
    quantization.quant_pre_process(source, target)


def raise_opset(source, target, _):
    onnx_model_utils.update_onnx_opset(Path(source), 21, Path(target))


def halve(source, target, _):
    onnx.save(float16.convert_float_to_float16(onnx.load(source)), target)


def halve_inside(source, target, _):
    """This one keeps the inputs' and outputs' types."""
    model = OnnxModel(onnx.load(source))
    model.convert_float_to_float16()
    model.save_model_to_file(target)


def dynamic(source, target, _):
    # ONNX Runtime's MatMulInteger saturates on x86 without VNNI, unless the weights have 7 bits.
    quantization.quantize_dynamic(source, target, reduce_range=True)


def static(source, target, network):
    quantization.quantize_static(source, target, Samples(source, network))


def operators(source, target, network):
    form = quantization.QuantFormat.QOperator
    quantization.quantize_static(source, target, Samples(source, network), form)


def for_qnn(source, target, network):
    quantization.quantize(source, target, qnn.get_qnn_qdq_config(source, Samples(source, network)))


def in_blocks(make):
    def tool(source, target, _):
        quantiser = make(onnx.load(source))
        quantiser.process()
        quantiser.model.save_model_to_file(target)

    return tool


CONVERTERS = {tool.__name__: tool for tool in (fuse, optimise, preprocess, raise_opset)}
HALVERS = {tool.__name__: tool for tool in (halve, halve_inside)}
QUANTISERS = {tool.__name__: tool for tool in (dynamic, static, operators, for_qnn)} | {
    "n_bits": in_blocks(MatMulNBitsQuantizer),
    "nf4": in_blocks(lambda model: MatMulBnb4Quantizer(model, MatMulBnb4Quantizer.NF4, 64)),
}
TOOLS = CONVERTERS | HALVERS | QUANTISERS
