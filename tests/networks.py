"""TFLite models for the tests of the ONNX writer and of the delegates that use it."""

from harness import Model, random

from tests.peers.test_weighted import Net, window


def small_network(scheme):
    m = Net(scheme, [1, 16, 16, 8])
    first = m.conv(m.x, [16, 3, 3, 8], stride=(2, 2), activation="RELU6")
    wide = m.conv(first, [1, 3, 3, 16], "DEPTHWISE_CONV_2D", depth_multiplier=1, activation="RELU")
    mixed = m.conv(wide, [16, 1, 1, 16])
    total = m.op("ADD", [mixed, first], m.result(2))
    pooled = m.op("MAX_POOL_2D", [total], filter_height=2, filter_width=2, **window((2, 2)))
    scores = m.op("FULLY_CONNECTED", [pooled, *m.weights([10, 256])], m.result(2))
    # XNNPACK takes only the nodes whose outputs have a recorded shape.
    for image in first, wide, mixed, total:
        image.raw.shape = [1, 8, 8, 16]
    pooled.raw.shape, scores.raw.shape = [1, 4, 4, 16], [1, 10]
    return m.output(scores)


FORMS = {}
PEER = "optimised"  # The reference kernels leave the last element out of a local norm's window.


def form(build):
    """Each gets an image that a convolution has made, which the writer holds channels-first."""

    def model(is_free):
        m = Model()
        x = m.input("float32", [2, 7, 6, 4], signature=[-1, -1, -1, 4] if is_free else None)
        filters = weights(m, 4, 3, 2, 4)
        m.output(build(m, m.op("CONV_2D", [x, filters, [0.1, 0.2, 0.3, 0.4]], **window())))
        for tensor in m.raw.tensors[x.index + 1 :] if is_free else []:
            if not tensor.buffer:
                tensor.shape, tensor.shapeSignature = [1] * 4, [-1] * 4
        return m

    FORMS[build.__name__] = model
    return model


def weights(m, *shape):
    return m.const(random("float32", shape, -0.3, 0.3))


@form
def convolutions(m, x):
    plain = [x, weights(m, 6, 3, 4, 4), weights(m, 6)]
    depthwise = [x, weights(m, 1, 2, 3, 8), weights(m, 8)]
    return [
        m.op("CONV_2D", plain, **window((2, 3), activation="RELU_N1_TO_1")),
        m.op("CONV_2D", plain, **window(dilation=(2, 3))),
        m.op("DEPTHWISE_CONV_2D", depthwise, depth_multiplier=2, **window(padding="VALID")),
    ]


@form
def pools(m, x):
    size = {"filter_height": 3, "filter_width": 2}
    return [
        m.op(f"{kind}_POOL_2D", [x], **size, **window((2, 2))) for kind in ("MAX", "AVERAGE", "L2")
    ]


@form
def resizes(m, x):
    modes = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
    kinds = ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"]
    return [m.op(kind, [x, [17, 2]], **mode) for kind in kinds for mode in modes]


@form
def arithmetic(m, x):
    positive = m.op("EXP", [m.op("TANH", [x])])
    return [
        m.op("MUL", [x, weights(m, 4)], fused_activation_function="RELU6"),
        m.op("SUB", [x, m.op("MEAN", [x, [1, -2]], keep_dims=True)]),
        m.op("PRELU", [x, weights(m, 1, 1, 4)]),
        m.op("DIV", [m.op("HARD_SWISH", [x]), m.op("SQRT", [positive])]),
        m.op("SQUARED_DIFFERENCE", [m.op("GELU", [x]), m.op("RSQRT", [positive])]),
        m.op("SOFTMAX", [x], beta=0.5),
        m.op("L2_NORMALIZATION", [x]),
        m.op("LOCAL_RESPONSE_NORMALIZATION", [x], radius=1, bias=1.5, alpha=0.3, beta=0.7),
    ]


@form
def movement(m, x):
    amounts = [[0, 0], [1, 2], [2, 0], [0, 1]]
    tall = m.op("SPACE_TO_BATCH_ND", [x, [2, 3], [[1, 0], [0, 3]]])
    return [
        m.op("CONCATENATION", [x, m.op("NEG", [x])], axis=-1),
        m.op("PAD", [x, amounts]),
        m.op("MIRROR_PAD", [x, amounts], mode="SYMMETRIC"),
        m.op("MIRROR_PAD", [x, amounts], mode="REFLECT"),
        m.op("TRANSPOSE", [x, [0, 3, 1, 2]]),
        m.op("TRANSPOSE", [x, [0, 2, 3, 1]]),
        m.op("STRIDED_SLICE", [x, [0, -2, 1], [0, 0, 9], [1, -2, 2]], end_mask=3),
        m.op("SLICE", [x, [0, 1, 2, 1], [-1, 3, -1, 2]]),
        m.op("REVERSE_V2", [x, [1]]),
        m.op("DEPTH_TO_SPACE", [x], block_size=2),
        tall,
        m.op("BATCH_TO_SPACE_ND", [m.op("ABS", [tall]), [2, 3], [[0, 1], [2, 0]]]),
        *m.op("SPLIT_V", [x, [1, -1], 2], [m.like(x), m.like(x)], num_splits=2),
    ]
