"""A picture or a camera's frame, and how it is to become a model's input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._errors import Error

if TYPE_CHECKING:
    from ._model import Model
    from ._tensors import Array

# Each has the order of its enum in twite/media.h, where the formats count from 1.
FORMATS = ("grey", "rgb", "bgr", "rgba", "bgra", "nv12", "nv21", "i420")
YUVS = ("bt601", "bt601-full", "bt709", "bt709-full")
FITS = ("stretch", "centre-crop", "letterbox")
FILTERS = ("average", "bilinear")
CHANNELS = {"grey": 1, "rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}
USUAL_FORMATS = {1: "grey", 3: "rgb", 4: "rgba"}


def number_of(what: str, name: str, names: tuple[str, ...]) -> int:
    if name not in names:
        raise ValueError(f"{what} must be one of {', '.join(names)}, not {name!r}")
    return names.index(name)


def three(what: str, given: float | Sequence[float]) -> tuple[float, ...]:
    numbers = tuple(np.asarray(given, float).ravel().tolist())
    if len(numbers) not in (1, 3):
        raise ValueError(f"{what} must be one number or three, not {given!r}")
    return numbers * (3 // len(numbers))


def as_plane(given: Any, steps: tuple[int, ...] = ()) -> Array:
    """Rows, columns and channels. It is copied only if its pixels lie neither side by side nor by
    one of `steps`."""
    plane = np.asarray(given)
    if plane.dtype != np.uint8:
        raise TypeError(f"a picture's pixels must be uint8, not {plane.dtype.name}")
    if plane.ndim not in (2, 3) or not plane.size:
        raise ValueError(f"a picture needs rows and columns, and not the shape {plane.shape}")
    if plane.ndim == 2:
        plane = plane[..., None]
    _, width, channels = plane.shape
    row, step, byte = plane.strides
    is_dense = (step == channels or step in steps) and (byte == 1 or channels == 1)
    return plane if is_dense and row > (width - 1) * step + channels - 1 else plane.copy()


def split_yuv(given: Any, format: str) -> tuple[Array, ...]:
    """One array with Y above the rest, as OpenCV has it."""
    whole = as_plane(given)
    rows, width, channels = whole.shape
    if channels != 1 or rows % 3 or width % 2:
        raise ValueError(
            f"{format} in one array has the shape (height × 3 / 2, width), and even sides; "
            f"for {np.shape(given)}, give a tuple of planes"
        )
    height = rows // 3 * 2
    if format != "i420":
        return whole[:height], whole[height:, :, 0]
    return whole[:height], *whole[height:].reshape(2, height // 2, width // 2)


def yuv_planes(given: Any, format: str) -> tuple[Array, ...]:
    luma, *rest = given if isinstance(given, tuple | list) else split_yuv(given, format)
    luma = as_plane(luma)
    height, width = (luma.shape[0] + 1) // 2, (luma.shape[1] + 1) // 2
    if format == "i420":
        wanted, chroma = [(height, width, 1)] * 2, [as_plane(plane, (2,)) for plane in rest]
    else:
        wanted = [(height, width, 2)]
        pairs = (np.shape(plane) == (height, 2 * width) for plane in rest)
        chroma = [
            as_plane(np.reshape(p, wanted[0]) if flat else p)
            for p, flat in zip(rest, pairs, strict=True)
        ]
    if luma.shape[2] != 1 or [plane.shape for plane in chroma] != wanted:
        shapes = [np.shape(plane) for plane in (luma, *rest)]
        raise ValueError(f"{format} needs a plane of Y and then {wanted}, not {shapes}")
    if chroma[0].strides[:2] != chroma[-1].strides[:2] or width == 1:
        chroma = [plane.copy() for plane in chroma]
    return luma, *chroma


class Picture:
    """Give it to a model in place of an array. Its pixels are read then, and are not copied now.

    pixels: uint8 with the shape (height, width) or (height, width, channels), or a Pillow image.
        YUV is a tuple of its planes, or one array with Y above the rest.
    format: grey, rgb, bgr, rgba, bgra, nv12, nv21 or i420. By default grey, rgb or rgba.
    yuv: bt601, bt601-full, bt709 or bt709-full.
    rotation, mirror: it is upright once it is turned clockwise by these degrees, a multiple of 90,
        and then mirrored from left to right.
    crop: left, top, width and height in the upright picture, and optionally the degrees by which
        that rectangle is turned clockwise about its centre.
    fit: stretch, centre-crop or letterbox.
    filter: average, which is Pillow's BILINEAR, or bilinear, which is OpenCV's INTER_LINEAR.
    fill: the grey of the bars, and of what a crop takes from past the edges.
    mean, std: the model gets (byte - mean) / std. By default they are the model's own.
    model_is_bgr: it takes blue first.
    """

    __module__ = "twite"
    __slots__ = ("_fields",)

    def __init__(
        self,
        pixels: Any,
        format: str | None = None,
        *,
        yuv: str = "bt601",
        rotation: int = 0,
        mirror: bool = False,
        crop: Sequence[float] | None = None,
        fit: str = "stretch",
        filter: str = "average",
        fill: int = 0,
        mean: float | Sequence[float] | None = None,
        std: float | Sequence[float] | None = None,
        model_is_bgr: bool = False,
    ) -> None:
        # The array of any other Pillow image does not hold its colours.
        if getattr(pixels, "mode", "L") not in ("L", "RGB", "RGBA") and hasattr(pixels, "convert"):
            pixels = pixels.convert("RGB")
        if format is None or format in CHANNELS:
            planes: tuple[Array, ...] = (as_plane(pixels),)
            format = format or USUAL_FORMATS.get(planes[0].shape[2], "rgb")
            if planes[0].shape[2] != CHANNELS[format]:
                raise ValueError(f"the shape {planes[0].shape} is not that of {format} pixels")
        else:
            number_of("format", format, FORMATS)
            planes = yuv_planes(pixels, format)
        if crop is not None and (len(crop) not in (4, 5) or not (crop[2] > 0 and crop[3] > 0)):
            raise ValueError(
                f"crop must be (left, top, width, height[, angle]), sides above 0, not {crop!r}"
            )
        if not 0 <= fill <= 255:
            raise ValueError(f"fill must be from 0 to 255, not {fill}")
        stds = (0.0 if mean is None else 1.0,) * 3 if std is None else three("std", std)
        if std is not None and not all(stds):
            raise ValueError("std must not be 0")
        self._fields = (
            *(*planes, None, None)[:3],
            FORMATS.index(format) + 1,
            planes[0].shape[1],
            planes[0].shape[0],
            number_of("yuv", yuv, YUVS),
            rotation,
            mirror,
            (0,) * 5 if crop is None else (*crop, 0)[:5],
            number_of("fit", fit, FITS),
            number_of("filter", filter, FILTERS),
            fill,
            (0.0,) * 3 if mean is None else three("mean", mean),
            stds,
            model_is_bgr,
        )

    def array(self, model: Model, input: int | str = 0) -> Array:
        """What an input of the model gets."""
        array: Array = self._ask(_native.prepare_picture, model, input)
        return array

    def points(self, model: Model, points: ArrayLike, input: int | str = 0) -> NDArray[np.float32]:
        """The way back: from x and y as shares of the input to pixels of the upright picture."""
        return self._back(model, input, points, 2)

    def boxes(self, model: Model, boxes: ArrayLike, input: int | str = 0) -> NDArray[np.float32]:
        """Likewise for left, top, right and bottom. A box becomes the upright one that encloses
        it, cut off at the picture's edges."""
        return self._back(model, input, boxes, 4)

    def _back(
        self, model: Model, input: int | str, given: ArrayLike, numbers: int
    ) -> NDArray[np.float32]:
        array = np.array(given, np.float32, order="C")
        if array.shape[-1:] != (numbers,) and array.size:
            raise ValueError(
                f"the last axis must have {numbers} numbers, and the shape is {array.shape}"
            )
        self._ask(_native.map_back, model, input, array, numbers == 4)
        return array

    def _ask(self, function: Any, model: Model, input: int | str, *more: object) -> Any:
        index = (
            model._position(input) if isinstance(input, str) else range(len(model.inputs))[input]
        )
        try:
            return function(model._opened.weights, model._index, index, self._fields, *more)
        except Error as error:
            error.args = (f"input {model.inputs[index]} cannot take the picture: {error}",)
            raise
