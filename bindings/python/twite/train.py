"""Fine-tunes a model from its file as it ships.

trainer = twite.train.Trainer("model.onnx", optimizer="adam", trainable=2)
loss = trainer.step(x, y)
trainer.save("tuned.onnx")
"""

import operator
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._errors import InvalidError, positive, printable
from ._tensors import Array, TensorInfo, describe, fit, shape_text

__all__ = ["Score", "Trainer", "Values"]

Loss: TypeAlias = Literal["cross_entropy", "binary_cross_entropy", "mse"]
Optimizer: TypeAlias = Literal["sgd", "adam", "adamw"]
Inputs: TypeAlias = ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike]
Path: TypeAlias = str | os.PathLike[str]

# In the order of twite/train.h.
LOSSES: tuple[Loss, ...] = "cross_entropy", "binary_cross_entropy", "mse"
OPTIMIZERS: tuple[Optimizer, ...] = "sgd", "adam", "adamw"
WEIGHTS, GRADIENT = 1, 2
STEP, ACCUMULATE, EVALUATE = range(3)
SAVE, SAVE_CHECKPOINT, LOAD_CHECKPOINT = range(3)


class Score(NamedTuple):
    """A batch's mean loss, and its share of right answers, which is NaN for "mse"."""

    loss: float
    accuracy: float


def number_of(what: str, name: str | None, names: Sequence[str]) -> int:
    if name is not None and name not in names:
        raise InvalidError(f"{what} must be one of {', '.join(names)}, not {name!r}")
    return 0 if name is None else names.index(name) + 1


def given(value: float | None) -> float:
    """In C, zero asks for the default, and so the least double has to stand for zero."""
    return 0 if value is None else value or sys.float_info.min


class Values(Mapping[str, NDArray[np.float32]]):
    """The trained tensors' weights, or their gradients, by name and from the first layer on.

    Reading gives a copy, in the file's shape. Assigning sets one.
    """

    def __init__(
        self, native: "_native.Trainer", tensors: Sequence[TensorInfo], which: int
    ) -> None:
        self._native, self._which = native, which
        self._places = {
            info.name: (index, tuple(extent or 0 for extent in info.shape))
            for index, info in enumerate(tensors)
        }

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        index, shape = self._places[name]
        values = np.empty(shape, np.float32)
        _native.move_values(self._native, index, self._which, False, values)
        return values

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        index, shape = self._places[name]
        array = np.array(values, np.float32, order="C")
        if array.shape != shape:
            shapes = f"{shape_text(shape)}, not {shape_text(array.shape)}"
            raise InvalidError(f'"{printable(name)}" is {shapes}')
        _native.move_values(self._native, index, self._which, True, array)


class Trainer:
    """A model that learns. `model` is a file's path, or its bytes.

    `trainable` is None for every float weight and bias, a number for so many of the last layers, or
    tensors' names. `classes` puts a new layer with so many outputs in the place of the last, and
    `seed` draws its weights. `output` names the output that the loss is taken of. `clip_norm`
    bounds the L2 norm of all gradients together. `feature_cache` is the bytes in which to keep what
    the frozen layers make of each example, so that they run only in the first epoch.

    What is left as None comes from a Circle file's training settings, or else is as in
    docs/training.md.
    """

    def __init__(
        self,
        model: Path | bytes,
        loss: Loss | None = None,
        optimizer: Optimizer | None = None,
        learning_rate: float | None = None,
        trainable: int | str | Iterable[str] | None = None,
        *,
        momentum: float = 0,
        weight_decay: float | None = None,
        betas: tuple[float, float] | None = None,
        epsilon: float | None = None,
        clip_norm: float | None = None,
        classes: int | None = None,
        seed: int = 0,
        output: str | None = None,
        threads: int | None = None,
        feature_cache: int | None = None,
    ) -> None:
        layers = 0
        names: tuple[str, ...] = ()
        if isinstance(trainable, str | Iterable):
            names = (trainable,) if isinstance(trainable, str) else tuple(trainable)
            if not names:
                raise InvalidError("trainable names no tensor")
        else:
            layers = positive("trainable", trainable)
        beta1, beta2 = betas or (None, None)
        decay = given(weight_decay) if optimizer == "adamw" else weight_decay or 0
        self._native = _native.open_trainer(
            model if isinstance(model, bytes) else os.fsencode(model),
            not isinstance(model, bytes),
            (number_of("loss", loss, LOSSES), number_of("optimizer", optimizer, OPTIMIZERS)),
            (
                given(learning_rate),
                momentum,
                decay,
                given(beta1),
                given(beta2),
                given(epsilon),
                given(clip_norm),
            ),
            layers,
            names,
            positive("classes", classes),
            operator.index(seed),
            output,
            positive("threads", threads),
            positive("feature_cache", feature_cache),
        )
        if learning_rate == 0:
            self.learning_rate = 0
        inputs, outputs, tensors = map(describe, _native.describe_trainer(self._native))
        self.inputs, self.outputs = inputs, outputs
        self.weights = Values(self._native, tensors, WEIGHTS)
        self.gradients = Values(self._native, tensors, GRADIENT)  # Those that `apply` would use.

    @property
    def loss(self) -> Loss:
        return LOSSES[_native.trainer_state(self._native)[0] - 1]

    @property
    def optimizer(self) -> Optimizer:
        return OPTIMIZERS[_native.trainer_state(self._native)[1] - 1]

    @property
    def learning_rate(self) -> float:
        """It can be set between steps."""
        return _native.trainer_state(self._native)[2]

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        _native.set_learning_rate(self._native, rate)

    @property
    def steps(self) -> int:
        """How many updates there have been."""
        return _native.trainer_state(self._native)[3]

    def _batch(self, x: Inputs, y: ArrayLike) -> tuple[Array, ...]:
        values: Sequence[object]
        names = [info.name for info in self.inputs]
        if isinstance(x, Mapping):
            if set(x) != set(names):
                raise InvalidError(printable(f"the model's inputs are {names}, not {list(x)}"))
            values = [x[name] for name in names]
        elif isinstance(x, list | tuple) and (len(names) > 1 or holds_one_array(x, self.inputs)):
            values = x
        else:
            values = [x]
        if len(values) != len(names):
            raise InvalidError(
                printable(f"the model's inputs are {names}; {len(values)} were given")
            )
        targets = np.asarray(y)
        if targets.dtype.kind not in "biuf":
            raise TypeError(f"the targets must be numbers, not {targets.dtype.name}")
        kind = np.float32 if targets.dtype.kind == "f" else np.int64
        arrays = [fit(value, info, True) for value, info in zip(values, self.inputs, strict=True)]
        return tuple(map(dense, (*arrays, targets.astype(kind, copy=False))))

    def step(self, x: Inputs, y: ArrayLike) -> float:
        """Learns from one batch of any size, and gives its mean loss before the update.

        `x` is an array, or for several inputs a list or a dict. `y` is class indices, or values of
        the output's shape.
        """
        return _native.take_batch(self._native, STEP, self._batch(x, y))[0]

    def accumulate(self, x: Inputs, y: ArrayLike) -> float:
        """Adds a batch's gradients to those that are held, and gives its mean loss."""
        return _native.take_batch(self._native, ACCUMULATE, self._batch(x, y))[0]

    def apply(self) -> None:
        """Updates the weights by the mean of the gradients that are held."""
        _native.apply_gradients(self._native)

    def evaluate(self, x: Inputs, y: ArrayLike) -> Score:
        return Score(*_native.take_batch(self._native, EVALUATE, self._batch(x, y)))

    def save(self, path: Path) -> None:
        """Writes the model's own file, in its own format, with the weights as they are now."""
        _native.use_file(self._native, SAVE, os.fsencode(path))

    def save_checkpoint(self, path: Path) -> None:
        """Writes all that a trainer with the same model and options needs to go on from here."""
        _native.use_file(self._native, SAVE_CHECKPOINT, os.fsencode(path))

    def load_checkpoint(self, path: Path) -> None:
        _native.use_file(self._native, LOAD_CHECKPOINT, os.fsencode(path))


def holds_one_array(x: Sequence[object], inputs: Sequence[TensorInfo]) -> bool:
    """Whether a list holds the whole of a model's only input, and not its examples."""
    return len(x) == len(inputs) == 1 and np.ndim(x[0]) == len(inputs[0].shape)  # type: ignore[arg-type]


def dense(array: Array) -> Array:
    return array if array.flags.carray else np.array(array, order="C")
