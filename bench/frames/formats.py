"""Pixel formats in NumPy, from their definitions, for the benchmark and the tests."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
# The shares of red and blue in Y, by ITU-R BT.601 and BT.709.
SHARES = {
    name + reach: shares
    for name, shares in {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722)}.items()
    for reach in ("", "-full")
}


def to_yuv(yuv: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """A matrix for RGB, and what is then added."""
    red, blue = SHARES[yuv]
    y = np.array([red, 1 - red - blue, blue])
    rows = np.array([y, ([0, 0, 1] - y) / (2 - 2 * blue), ([1, 0, 0] - y) / (2 - 2 * red)])
    if yuv.endswith("full"):
        return rows, np.array([0, 128, 128])
    return rows * [[219], [224], [224]] / 255, np.array([16, 128, 128])


def rounded(values: NDArray[Any]) -> Bytes:
    return np.asarray(np.rint(values).clip(0, 255), np.uint8)


def rgb_of(pixels: Any, format: str, yuv: str = "bt601") -> Bytes:
    """YUV is a tuple of planes, or as `encode` gives it."""
    if format == "grey":
        return np.dstack([pixels] * 3)
    if "r" in format:
        return np.ascontiguousarray(pixels[..., [format.index(name) for name in "rgb"]])
    if not isinstance(pixels, tuple):
        y, rest = np.split(pixels, [len(pixels) // 3 * 2])
        half = len(y) // 2, y.shape[1] // 2
        pixels = (y, *rest.reshape(2, *half)) if format == "i420" else (y, rest.reshape(*half, 2))
    y, chroma = pixels[0], np.dstack(pixels[1:])[..., :: -1 if format == "nv21" else 1]
    chroma = chroma.repeat(2, 0).repeat(2, 1)[: y.shape[0], : y.shape[1]]
    matrix, offsets = to_yuv(yuv)
    return rounded((np.dstack([y, chroma]) - offsets) @ np.linalg.inv(matrix).T)


def encode(rgb: Bytes, format: str) -> Bytes:
    """One array. YUV is BT.601's, with Y above the rest."""
    if "r" in format:
        opaque = np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)])
        return np.ascontiguousarray(opaque[..., ["rgba".index(name) for name in format]])
    matrix, offsets = to_yuv("bt601")
    yuv = rounded(rgb @ matrix.T + offsets)
    uv = yuv[::2, ::2, 1:]
    chroma = {"nv12": uv, "nv21": uv[..., ::-1], "i420": uv.transpose(2, 0, 1)}[format]
    return np.vstack([yuv[..., 0], chroma.reshape(-1, rgb.shape[1])])
