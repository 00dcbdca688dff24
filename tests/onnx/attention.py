"""Attention in plain operators, in the forms that exporters write."""

import numpy as np
from harness import random

from tests.onnx.nodes import Fed, Net

LOWEST = float(np.finfo(np.float32).min)


def written_out(query, key, value, keeps, fill, form):
    net = Net()
    scores = net.op("Mul", net.op("MatMul", Fed(query), Fed(key)), np.float32(0.5))
    if form == "added":
        scores = net.op("Add", scores, Fed(np.where(keeps, 0, fill).astype(np.float32)))
    elif form == "hidden":
        scores = net.op("Where", Fed(~keeps), np.float32(fill), scores)
    else:
        scores = net.op("Where", Fed(keeps), scores, np.float32(fill))
    if form == "kept and added":
        padding = random("float32", (2, 1, 1, len(keeps[0])), -1, 1)
        padding[0, ..., 0] = LOWEST
        scores = net.op("Add", scores, Fed(padding))
    weights = net.op("Softmax", scores)
    if form == "guarded":
        weights = net.op("Where", net.op("IsNaN", weights), np.float32(0), weights)
    net.op("MatMul", weights, Fed(value))
    return net
