"""Writes handwritten digits as pictures, with a subfolder for each. Run by `make demo-training`.

They are the 1,797 that come with scikit-learn; README.md gives the credit.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
FULL_INK = 16


def write(folder: Path) -> None:
    digits = load_digits()
    for name in NAMES:
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number, (ink, digit) in enumerate(zip(digits.images, digits.target, strict=True)):
        picture = Image.fromarray(np.round(ink * 255 / FULL_INK).astype(np.uint8))
        picture.save(folder / NAMES[digit] / f"{number:04}.png")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
