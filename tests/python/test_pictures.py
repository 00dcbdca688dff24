"""twite.Picture against Pillow, OpenCV and NumPy, on seeded sizes."""

import itertools

import cv2
import ml_dtypes
import numpy as np
import pytest
import twite
from harness import Model
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from twite import Picture

from bench.frames.formats import SHARES, encode, rgb_of
from bench.onnx_graph import OnnxGraph
from tests.metadata import flatbuffer, schema

pytestmark = pytest.mark.in_process
FORMATS = ["grey", "rgb", "bgr", "rgba", "bgra", "nv12", "nv21", "i420"]
MEAN, STD = np.float32([123.675, 116.28, 103.53]), np.float32([58.395, 57.12, 57.375])


@pytest.fixture
def rng(request):
    return np.random.default_rng(list(request.node.name.encode()))


def echo(shape, dtype="uint8", **properties):
    g = OnnxGraph()
    model = g.finish(g.Identity(g.input(shape, dtype)))
    for name, text in properties.items():
        model.metadata_props.add(key=f"twite.input.0.{name}", value=text)
    return twite.load(model.SerializeToString(), threads=1)


def tflite_echo(kind, shape, normalisation=None, **quantisation):
    m = Model()
    x, y = m.input(kind, shape, **quantisation), m.tensor(kind, shape, **quantisation)
    m.output(m.op("RESHAPE", [x, m.const(np.int32(shape))], y))
    if normalisation:
        unit = {0: np.uint8(1), 1: dict(enumerate(map(np.float32, normalisation)))}
        described = flatbuffer({3: [{2: [{4: [unit]}]}]})
        m.file.metadata = [schema.MetadataT("TFLITE_METADATA", len(m.file.buffers))]
        m.file.buffers.append(schema.BufferT(np.frombuffer(described, np.uint8)))
    return twite.load(bytes(m), threads=1)


def prepared(size, pixels, *format, **options):
    return Picture(pixels, *format, **options).array(echo([size[1], size[0], 3]))


def sides(rng, most):
    """As many short as long."""
    return tuple(int(side) for side in np.exp(rng.uniform(0, np.log(most), 2)))


def noise(rng, format, size):
    """The pixels, and their RGB copy. Noise is the worst case for a filter, and for YUV's gamut."""
    width, height = size
    half = (height + 1) // 2, (width + 1) // 2
    shapes = {
        "grey": [(height, width)],
        "i420": [(height, width), half, half],
        **dict.fromkeys(["nv12", "nv21"], ((height, width), (*half, 2))),
    }.get(format, [(height, width, len(format))])
    planes = tuple(rng.integers(0, 256, shape, np.uint8) for shape in shapes)
    pixels = planes if len(planes) > 1 else planes[0]
    rgb = rgb_of(pixels, format)
    if len(planes) > 1:  # Where a colour is near a tie, the copy rounds it as Twite does.
        converted = prepared(size, pixels, format)
        assert_near(converted, rgb)
        rgb = converted
    return pixels, Image.fromarray(rgb)


def assert_near(got, expected, steps=1):
    difference = got.astype(int) - np.asarray(expected)
    assert np.abs(difference).max() <= steps
    assert difference.size < 10_000 or abs(difference.mean()) < 0.15  # OpenCV's own bias is 0.12.


@pytest.mark.parametrize("format", FORMATS)
def test_averaging_is_pillows(format, rng):
    cases = [(sides(rng, 900), sides(rng, 300)) for _ in range(30)]
    cases += [((150, 90), (150, 90)), ((8000, 3), (1, 2)), ((5, 8000), (9, 2))]
    for size, target in cases:
        pixels, rgb = noise(rng, format, size)
        assert_near(prepared(target, pixels, format), rgb.resize(target, Image.BILINEAR))


@pytest.mark.parametrize("format", ["rgba", "nv12"])
def test_a_large_frame_is_pillows_from_its_exact_colours(format, rng):
    pixels, _ = noise(rng, format, (1920, 1080))
    exact = Image.fromarray(rgb_of(pixels, format))
    for target in (128, 128), (224, 224):
        assert_near(prepared(target, pixels, format), exact.resize(target, Image.BILINEAR))


@pytest.mark.parametrize("format", FORMATS)
def test_bilinear_is_opencvs(format, rng):
    for size, target in [(sides(rng, 1500), sides(rng, 300)) for _ in range(30)]:
        pixels, rgb = noise(rng, format, size)
        expected = cv2.resize(np.float32(rgb), target, interpolation=cv2.INTER_LINEAR)
        assert_near(prepared(target, pixels, format, filter="bilinear"), np.rint(expected))


@pytest.mark.parametrize("value", [0, 1, 128, 254, 255])
def test_a_flat_picture_stays_flat(value, rng):
    for filter, angle in itertools.product(["average", "bilinear"], [0, 33]):
        for size in [(2000, 40), (3, 3), (300, 700)]:
            flat = np.full([*size[::-1], 3], value, np.uint8)
            got = prepared(
                sides(rng, 99), flat, filter=filter, crop=(0, 0, *size, angle), fill=value
            )
            assert (got == value).all()


@pytest.mark.parametrize("yuv", SHARES)
def test_colours(yuv, rng):
    planes, _ = noise(rng, "i420", (301, 203))
    got, exact = prepared((301, 203), planes, "i420", yuv=yuv), rgb_of(planes, "i420", yuv)
    assert_near(got, exact)
    assert (got != exact).mean() < 0.01


def test_colours_are_those_of_the_peers(rng):
    frame = rng.integers(16, 236, [90, 100], np.uint8)  # OpenCV raises a lower Y to 16.
    for format in "nv12", "nv21", "i420":
        expected = cv2.cvtColor(frame, getattr(cv2, f"COLOR_YUV2RGB_{format.upper()}"))
        assert_near(prepared((100, 60), frame, format), expected)
    (y, u, v), _ = noise(rng, "i420", (40, 30))
    planes = [y, *(plane.repeat(2, 0).repeat(2, 1) for plane in (u, v))]
    jpeg = Image.merge("YCbCr", [Image.fromarray(plane) for plane in planes]).convert("RGB")
    assert_near(prepared((40, 30), (y, u, v), "i420", yuv="bt601-full"), jpeg)
    # The red, green and blue of BT.709's colour bars.
    for code, colour in zip(
        [(63, 102, 240), (173, 42, 26), (32, 240, 118)], np.eye(3), strict=True
    ):
        bar = tuple(np.full([1, 1], value, np.uint8) for value in code)
        assert_near(prepared((1, 1), bar, "i420", yuv="bt709"), 255 * colour)


def test_planes_as_cameras_give_them(rng):
    for size in (70, 36), (71, 37), (2, 2), (1, 5):
        (y, uv), _ = noise(rng, "nv12", size)
        expected = prepared((33, 20), (y, uv), "nv12")
        padded_y, padded_uv = (np.concatenate([p, p[:, :5]], 1)[:, : p.shape[1]] for p in (y, uv))
        vu = uv[..., ::-1].copy()
        for planes, format in [
            ((padded_y, padded_uv), "nv12"),
            ((y, uv.reshape(len(uv), -1)), "nv12"),
            ((y, vu), "nv21"),
            ((y, uv[..., ::-1]), "nv21"),
            ((padded_y, vu[..., 1], vu[..., 0]), "i420"),
            ((y, uv[..., 0], uv.copy()[..., 1]), "i420"),
            ((y, uv[..., 0], uv[..., 1].copy()), "i420"),
        ]:
            assert_array_equal(prepared((33, 20), planes, format), expected)


def test_any_array_and_any_image(rng):
    x, image = noise(rng, "rgb", (40, 30))
    for view in x[::-1], x[:, ::-1], x[..., ::-1], x[::2, 3:], x.swapaxes(0, 1), x[..., 1], x[:1]:
        assert_array_equal(prepared((9, 7), view), prepared((9, 7), view.copy()))
    for mode in "P", "L", "LA", "CMYK", "RGBA", "1":
        other = image.convert(mode)
        assert_array_equal(prepared((40, 30), other), other.convert("RGB"))
    grey = Picture(x).array(echo([1, 1, 30, 40]))
    assert_array_equal(grey[0, 0], image.convert("L"))


@pytest.mark.parametrize(
    ("rotation", "mirror"), [*itertools.product([0, 90, 180, 270, -90], [0, 1])]
)
def test_rotation_and_crop(rotation, mirror, rng):
    for format in FORMATS:
        pixels, rgb = noise(rng, format, sides(rng, 700))
        upright = rgb.rotate(-rotation, expand=True)
        upright = ImageOps.mirror(upright) if mirror else upright
        how = {"rotation": rotation, "mirror": mirror}
        assert_near(prepared(upright.size, pixels, format, **how), upright, 0)
        target = sides(rng, 200)
        got = prepared(target, pixels, format, **how, filter="bilinear")
        assert_near(got, np.rint(cv2.resize(np.float32(upright), target)))
        (left, top), (right, bottom) = np.sort(rng.random([2, 2]), 0) * upright.size
        got = prepared(target, pixels, format, **how, crop=(left, top, right - left, bottom - top))
        assert_near(got, upright.resize(target, Image.BILINEAR, (left, top, right, bottom)))


@pytest.mark.parametrize("format", ["grey", "bgra", "nv21"])
def test_fits(format, rng):
    for _ in range(20):
        size, target = (tuple(rng.integers(30, most, 2).tolist()) for most in (500, 200))
        pixels, rgb = noise(rng, format, size)
        got = prepared(target, pixels, format, fit="centre-crop")
        assert_near(got, ImageOps.fit(rgb, target, Image.BILINEAR))
        inner = ImageOps.contain(rgb, target, Image.BILINEAR)
        boxed = Image.new("RGB", target, (114,) * 3)
        boxed.paste(inner, ((target[0] - inner.width) // 2, (target[1] - inner.height) // 2))
        assert_near(prepared(target, pixels, format, fit="letterbox", fill=114), boxed)


def test_a_crop_past_the_edges(rng):
    x, rgb = noise(rng, "rgb", (50, 40))
    for left, top in (-7, -3), (30, 25), (-60, 0), (0, 40):
        for angle in 0, 90, 180:
            expected = rgb.crop((left, top, left + 32, top + 32)).rotate(angle)
            assert_array_equal(prepared((32, 32), x, crop=(left, top, 32, 32, angle)), expected)


def turned(image, crop, size):
    """Pillow's sampling of a turned crop. In floats, as it would round bytes down."""
    left, top, width, height, angle = crop
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    turn = np.array([[cos, -sin], [sin, cos]])
    origin = np.array([left + width / 2, top + height / 2]) - turn @ [width / 2, height / 2]
    matrix = np.c_[turn * [width / size[0], height / size[1]], origin].ravel().tolist()
    bands = (
        band.convert("F").transform(size, Image.AFFINE, matrix, Image.BILINEAR, fillcolor=9)
        for band in image.split()
    )
    return np.dstack([np.asarray(band) for band in bands])


@pytest.mark.parametrize("format", FORMATS)
def test_a_turned_crop(format, rng):
    for turn in range(12):
        pixels, rgb = noise(rng, format, sides(rng, 600))
        rotation, target = 90 * turn, sides(rng, 200)
        rgb = rgb.rotate(-rotation, expand=True)
        size = np.ceil(rng.uniform(0.2, 1.2, 2) * rgb.size).astype(int).tolist()
        corner = np.float32(rng.uniform(-0.2, 0.5, 2) * rgb.size).tolist()
        crop = *corner, *size, float(np.float32(rng.uniform(-400, 400)))
        got = prepared(
            target, pixels, format, crop=crop, rotation=rotation, fill=9, filter="bilinear"
        )
        assert_near(got, np.rint(turned(rgb, crop, target)))
        fine = turned(rgb, crop, (max(size[0], target[0]), max(size[1], target[1])))
        bands = (
            Image.fromarray(fine[..., c].copy()).resize(target, Image.BILINEAR) for c in range(3)
        )
        got = prepared(target, pixels, format, crop=crop, rotation=rotation, fill=9)
        assert_near(got, np.rint(np.dstack([np.asarray(band) for band in bands])))


@pytest.mark.parametrize("fit", ["stretch", "centre-crop", "letterbox"])
@pytest.mark.parametrize("crop", [None, (60, 40, 150, 210), (70, 90, 220, 130, -35)])
def test_the_way_back_finds_a_spot(fit, crop):
    """The spot is drawn on the upright picture, and found in what the model gets."""
    model, upright = echo([1, 96, 128, 1]), np.zeros([300, 400], np.uint8)
    upright[140:160, 160:190] = 255
    stored = np.rot90(upright[:, ::-1])
    picture = Picture(stored, rotation=90, mirror=True, crop=crop, fit=fit)
    seen = model(picture)[0, ..., 0]
    rows, columns = np.indices(seen.shape) + 0.5
    centre = np.average(columns, weights=seen) / 128, np.average(rows, weights=seen) / 96
    assert_allclose(picture.points(model, centre), [175, 150], atol=0.1)
    box = np.float32([0.3, 0.35, 0.6, 0.55])
    corners = picture.points(model, [box[[x, y]] for x in (0, 2) for y in (1, 3)])
    assert_allclose(picture.boxes(model, [box]), [[*corners.min(0), *corners.max(0)]], atol=1e-3)
    assert picture.boxes(model, [-9, -9, 9, 9]).tolist() == [0, 0, 400, 300]
    assert picture.boxes(model, []).size == 0


@pytest.mark.parametrize("planar", [False, True])
def test_types_and_layouts(planar, rng):
    x, _ = noise(rng, "rgb", (171, 5))
    shape, axes = ([3, 5, 171], (2, 0, 1)) if planar else ([5, 171, 3], (0, 1, 2))
    real = (x[..., ::-1] - MEAN) / STD
    for dtype in np.float32, np.float16, np.float64, ml_dtypes.bfloat16:
        model = echo(shape, dtype)
        got = model(Picture(x, mean=MEAN, std=STD, model_is_bgr=True)).view(dtype)
        assert_array_equal(got, real.astype(dtype).transpose(axes))
        assert_array_equal(
            model(Picture(x)).view(dtype), (x / np.float32(255)).astype(dtype).transpose(axes)
        )
    for dtype in [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]:
        model, limits = echo(shape, dtype), np.iinfo(dtype)
        assert_array_equal(
            model(Picture(x)), (x - np.int16(128 * (dtype == "int8"))).transpose(axes)
        )
        expected = ((x - np.int64(100)) * 512).clip(limits.min, min(limits.max, 1 << 20))
        assert_array_equal(model(Picture(x, mean=100, std=1 / 512)), expected.transpose(axes))
    for kind, scale, zero in ("int8", 0.0187, -14), ("uint8", 0.01, 100), ("int16", 1e-4, 0):
        steps, limits = np.float64(real / np.float32(scale)), np.iinfo(kind)
        expected = (np.trunc(steps + np.copysign(0.5, steps)) + zero).clip(limits.min, limits.max)
        got = tflite_echo(kind, shape, scale=scale, zero=zero)(
            Picture(x, "bgr", mean=MEAN, std=STD)
        )
        assert_array_equal(got, expected.transpose(axes))


def test_the_models_own_normalisation(rng):
    x, _ = noise(rng, "rgb", (5, 4))
    model = tflite_echo("float32", [4, 5, 3], ([100], STD))
    assert_array_equal(model(Picture(x)), (x - np.float32(100)) / STD)
    assert_array_equal(model(Picture(x, mean=1)), x - 1.0)
    quantised = tflite_echo("int8", [4, 5, 3], ([128], [64]), scale=1 / 64, zero=3)
    assert_array_equal(quantised(Picture(x)), np.minimum(x - np.int16(125), 127))
    assert_array_equal(tflite_echo("uint8", [4, 5, 3], ([128], [64]))(Picture(x)), x)


def test_a_converted_models_normalisation(rng):
    x, _ = noise(rng, "rgb", (5, 4))
    for _ in range(50):
        mean, std = np.float32(rng.normal(size=[2, 3]) * 10.0 ** rng.integers(-12, 12, [2, 3]))
        texts = {"mean": f"{mean[0]:.9g}", "std": ", ".join(f"{n:.9g}" for n in std)}
        assert_array_equal(echo([4, 5, 3], "float32", **texts)(Picture(x)), (x - mean[0]) / std)
    assert_array_equal(echo([4, 5, 3], "int16", mean="3", std="0.5")(Picture(x)), 2 * (x - 3.0))
    for damaged in "", "x", "1,2", "1,2,3,4", "1,", "1 2", "1e99999999999", "9" * 999:
        got = echo([4, 5, 3], "float32", mean=damaged, std="2")(Picture(x))
        assert_array_equal(got, x / np.float32(255))


def test_free_sides_become_the_crops(rng):
    model, (x, _) = echo(["n", "h", "w", 3]), noise(rng, "rgb", (50, 40))
    assert_array_equal(model(in0=Picture(x, rotation=270))[0], np.rot90(x))
    assert_array_equal(Picture(x, crop=(3, 4, 10, 20)).array(model, "in0")[0], x[4:24, 3:13])


def test_the_benchmarks_frames_show_its_picture():
    smooth = np.dstack([np.add.outer(np.arange(60) * c, np.arange(80)) for c in range(3)])
    for format in FORMATS[1:]:
        assert_near(prepared((80, 60), encode(np.uint8(smooth), format), format), smooth, 5)


X = np.zeros([6, 4, 3], np.uint8)
Y = X[..., 0]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([X / 255], {}, "must be uint8, not float64"),
        ([X[None]], {}, r"not the shape \(1, 6, 4, 3\)"),
        ([X[:0]], {}, "needs rows and columns"),
        ([X, "rgba"], {}, "not that of rgba"),
        ([X, "yuyv"], {}, "format must be one of"),
        ([Y[:5], "nv12"], {}, "give a tuple of planes"),
        ([(Y, Y), "nv12"], {}, "needs a plane of Y and then"),
        ([(Y, Y[:3, :2]), "i420"], {}, "needs a plane of Y and then"),
        ([X], {"rotation": 45}, '"in0".* no multiple of 90'),
        ([X], {"fit": "pad"}, "fit must be one of"),
        ([X], {"crop": (0, 0, 0, 0)}, "sides above 0"),
        ([X], {"crop": (np.nan, 0, 1, 1)}, "finite"),
        ([X], {"crop": (0, 0, 1e9, 1)}, "too large"),
        ([X], {"std": 0}, "must not be 0"),
        ([X], {"mean": [1, 2]}, "one number or three"),
        ([X], {"mean": np.inf}, "finite mean"),
        ([X], {"fill": 256}, "from 0 to 255"),
    ],
)
def test_mistakes_are_named(arguments, options, message):
    with pytest.raises((TypeError, ValueError, twite.Error), match=message):
        echo([2, 2, 3])(Picture(*arguments, **options))


def test_inputs_that_hold_no_picture():
    with pytest.raises(twite.InvalidError, match="not one picture's"):
        echo([1, 10])(Picture(X))
    with pytest.raises(twite.UnsupportedError, match="floats of 16 bits"):
        echo([2, 2, 3], "bool")(Picture(X))
