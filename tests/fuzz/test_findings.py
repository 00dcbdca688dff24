"""Models that once led Twite astray. Some show their fault only under `make test-address`."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from harness import Model, expect, refused
from harness.ms import MsModel, quant

from tests.onnx.nodes import Fed, single
from tests.onnx.texts import ints


def test_a_pointwise_step_does_not_take_a_node_that_has_no_output():
    m = Model()
    x = m.feed(np.ones(4, np.float32))
    handle = m.op("VAR_HANDLE", [], "resource", shared_name="sum")
    m.op("ASSIGN_VARIABLE", [handle, m.op("ADD", [x, x])], [])
    m.output(m.op("READ_VARIABLE", [handle], "float32"))
    expect(m, None, [np.full(4, 2, np.float32)])


def test_an_input_that_has_sparse_weights_is_only_an_input():
    m = Model()
    sparsity = schema.SparsityParametersT([0], [], [schema.DimensionMetadataT(0, 2)])
    x = m.const([5.0, 6.0], sparsity=sparsity)
    m.raw.inputs = [x.index]
    m.output(m.op("NEG", [x]))
    expect(m, [np.array([1, 2], np.float32)], [np.array([-1, -2], np.float32)])


def test_a_region_far_larger_than_its_image_costs_no_more_than_the_image():
    """Each of the 10,000 bins has 4,000 × 4,000 samples, of which 3 × 3 in all touch the image."""
    image, box = (
        np.ones([1, 1, 2, 2], np.float32),
        np.array([[-0.5, -0.5, 399999.5, 399999.5]], np.float32),
    )
    net = single("RoiAlign", Fed(image), box, ints(0), output_height=100, output_width=100)
    wanted = np.zeros([1, 1, 100, 100], np.float32)
    wanted[0, 0, 0, 0] = 9 / 4000**2
    net.check([wanted])


def test_a_reader_runs_no_node_whose_quantisation_is_unsound():
    concat, m = 31, MsModel()
    part = m.const(np.ones(2, np.int8), [quant(1, -(2**31))])
    m.op(concat, [part, part], outputs=[m.tensor("int8", [4], [quant(2)])])
    refused(m, None, "zero point")


def in_blocks(m, tensor, scales, size):
    details = schema.BlockwiseQuantizationT(m.const(scales).index, -1, size)
    tensor.raw.quantization = schema.QuantizationParametersT(detailsType=2, details=details)
    return tensor


@pytest.mark.parametrize("scales", [[0.5], [0.5] * 4])
def test_each_block_needs_a_scale(scales):
    m = Model()
    weights = in_blocks(m, m.const(np.ones([2, 64], np.int8)), scales, 32)
    m.output(m.op("FULLY_CONNECTED", [m.feed(np.full([1, 64], 255, np.float32)), weights, None]))
    if len(scales) == 4:
        expect(m, None, [np.full([1, 2], 255 * 32, np.float32)])
    else:
        refused(m, None, "scales", "do not fit")


def test_one_block_does_not_pass_for_a_plain_scale():
    """Only a block's scale may be negative."""
    m = Model()
    x = in_blocks(m, m.input("int8", [4]), [-1.0], 4)
    m.output(m.op("SOFTMAX", [x], m.tensor("int8", scale=1 / 256, zero=-128), beta=1.0))
    refused(m, None, "SOFTMAX", "block")


def test_a_region_to_crop_may_come_with_the_run():
    image = np.arange(20, dtype=np.float32).reshape(1, 1, 4, 5)
    region = np.float32([0, 0, 0.25, 0.5, 1, 1, 0.75, 1])
    crop = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize"}
    single("Resize", Fed(image), Fed(region), None, ints(1, 1, 3, 3), **crop).check()
