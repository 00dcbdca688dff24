"""Writes five image classifiers with seeded weights, as float32 and as int8 .tflite files.

Usage: networks.py FOLDER
"""

import contextlib
import io
import sys
from functools import partial
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

PICTURE = (224, 224, 3)
ARCHITECTURES = {
    "mobilenet-v1": keras.applications.MobileNet,
    "mobilenet-v2": keras.applications.MobileNetV2,
    "mobilenet-v3-small": partial(keras.applications.MobileNetV3Small, include_preprocessing=False),
    "efficientnet-b0": keras.applications.EfficientNetB0,
    "resnet-50": keras.applications.ResNet50,
}


def write_both(name: str, folder: Path) -> None:
    keras.utils.set_random_seed(1)
    pictures = np.random.default_rng(1).uniform(-1, 1, (4, *PICTURE)).astype(np.float32)
    body = ARCHITECTURES[name](input_shape=PICTURE, weights=None, classifier_activation=None)
    # Untrained, the activations would fade to nothing, and any output would pass for right. With no
    # momentum, one training pass gives each normalisation the statistics of these pictures.
    for layer in body.layers:
        if hasattr(layer, "moving_mean"):
            layer.momentum = 0.0
    body(pictures, training=True)
    entry = keras.Input(PICTURE, batch_size=1)

    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(entry, body(entry)))
    (folder / f"{name}-f32.tflite").write_bytes(converter.convert())
    converter.representative_dataset = lambda: ([picture[None]] for picture in pictures)
    converter.inference_input_type = converter.inference_output_type = tf.int8
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    (folder / f"{name}-int8.tflite").write_bytes(converter.convert())


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in ARCHITECTURES:
        print(f"Making {name}", flush=True)
        with contextlib.redirect_stdout(io.StringIO()):  # The converter lists every variable.
            write_both(name, folder)


if __name__ == "__main__":
    main()
