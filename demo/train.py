"""Trains fashion.tflite, an 8-bit classifier, and writes picture.png. Run by `make demo-model`.

The data is Fashion-MNIST, from Debian's package dataset-fashion-mnist; README.md gives the credit.
"""

import gzip
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from PIL import Image

DATA = Path("/usr/share/datasets/fashion-mnist")
HERE = Path(__file__).resolve().parent
SIDE, CLASSES, EPOCHS, BATCH = 28, 10, 4, 128
Bytes = NDArray[np.uint8]


def load(part: str) -> tuple[Bytes, Bytes]:
    def read(name: str, header: int) -> Bytes:
        data = gzip.decompress((DATA / f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(data, np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, SIDE, SIDE, 1), read("labels-idx1", 8)


def real(pictures: Bytes) -> NDArray[np.float32]:
    """In [0, 1], which the converter quantises back to the pixels' own bytes."""
    return pictures.astype(np.float32) / np.float32(255)


def train(pictures: Bytes, labels: Bytes) -> keras.Model:
    network = keras.Sequential(
        [
            keras.Input((SIDE, SIDE, 1)),
            keras.layers.Conv2D(16, 3, strides=2, padding="same", activation="relu"),
            keras.layers.Conv2D(32, 3, strides=2, padding="same", activation="relu"),
            keras.layers.Conv2D(32, 3, activation="relu"),
            keras.layers.Flatten(),
            keras.layers.Dense(CLASSES, activation="softmax"),
        ]
    )
    rate = keras.optimizers.schedules.CosineDecay(6e-3, EPOCHS * len(labels) // BATCH)
    network.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy")
    network.fit(real(pictures), labels, BATCH, EPOCHS, verbose=2)
    picture = keras.Input((SIDE, SIDE, 1), batch_size=1, name="picture")
    return keras.Model(picture, network(picture))


def quantize(network: keras.Model, samples: Bytes) -> bytes:
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([sample[None]] for sample in real(samples))
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.uint8
    return bytes(converter.convert())


def accuracy(model: bytes, pictures: Bytes, labels: Bytes) -> float:
    classify = tf.lite.Interpreter(model_content=model).get_signature_runner()
    scores = [next(iter(classify(picture=picture[None]).values())) for picture in pictures]
    return float(np.mean(np.concatenate(scores).argmax(axis=1) == labels))


def main() -> None:
    keras.utils.set_random_seed(1)
    pictures, labels = load("train")
    held_out, answers = load("t10k")
    model = quantize(train(pictures, labels), pictures[:500])
    (HERE / "fashion.tflite").write_bytes(model)
    Image.fromarray(held_out[0, :, :, 0]).save(HERE / "picture.png")
    print(f"{len(model)} bytes; held-out accuracy {accuracy(model, held_out, answers):.1%}")
    print(f"picture.png is of class {answers[0]}")


if __name__ == "__main__":
    main()
