"""The runtimes that train. A run is one step of plain SGD on the cross-entropy."""

import os
from collections.abc import Callable
from importlib import import_module, metadata
from typing import Any

import numpy as np

from ..binding import Array
from ..runtimes import Runtime, Task

RATE = 1e-4
LAST_LAYER = "last layer"


class Trainer(Runtime):
    """A task's inputs are a batch and its labels. The output is the first step's loss."""

    loss: float

    def outputs(self) -> list[Array]:
        return [np.array(self.loss)]


class Twite(Trainer):
    name = "Twite"

    def __init__(self) -> None:
        self.api = import_module("twite")
        self.version = self.api.__version__

    def open(self, task: Task, threads: int) -> Callable[[], object]:
        layers = 1 if task.name.endswith(LAST_LAYER) else None
        trainer = self.api.train.Trainer(task.path, None, "sgd", RATE, layers, threads=threads)

        def step() -> None:
            self.loss = trainer.step(*task.inputs)

        return step


class PyTorch(Trainer):
    name = "PyTorch"
    layout = "contiguous_format"

    def __init__(self) -> None:
        import_module("bench.training.networks")
        self.torch = import_module("torch")
        self.version = self.torch.__version__
        # The first optimiser imports much more, which is not its memory.
        self.torch.optim.SGD([self.torch.zeros(1, requires_grad=True)], RATE).step()

    def open(self, task: Task, threads: int) -> Callable[[], object]:
        torch = self.torch
        torch.set_num_threads(threads)
        network = torch.load(task.path.with_suffix(".pt"), weights_only=False)
        x, y = map(torch.from_numpy, task.inputs)
        layout = getattr(torch, self.layout)
        if x.ndim == 4:
            network.to(memory_format=layout)
        if task.name.endswith(LAST_LAYER):
            last = [
                m for m in network.requires_grad_(False).modules() if isinstance(m, torch.nn.Linear)
            ]
            last[-1].requires_grad_()
        optimizer = torch.optim.SGD([p for p in network.parameters() if p.requires_grad], RATE)

        def step() -> None:
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(network(x.contiguous(memory_format=layout)), y)
            loss.backward()
            optimizer.step()
            self.loss = loss.item()

        return step


class PyTorchChannelsLast(PyTorch):
    name = "PyTorch, channels last"
    layout = "channels_last"

    @classmethod
    def takes(cls, task: Task) -> bool:
        return task.inputs[0].ndim == 4


class Onert(Trainer):
    name = "onert"

    @classmethod
    def takes(cls, task: Task) -> bool:
        return task.path.with_suffix(".circle").exists()

    def __init__(self) -> None:
        self.api: Any = import_module("onert.experimental.train")
        self.version = metadata.version("onert")

    def open(self, task: Task, threads: int) -> Callable[[], object]:
        os.environ["NUM_THREADS"] = str(threads)
        x, labels = task.inputs
        x = np.ascontiguousarray(np.moveaxis(x, 1, -1))
        session = self.api.session(str(task.path.with_suffix(".circle")))
        optimizer = self.api.optimizer.SGD(RATE)
        if task.name.endswith(LAST_LAYER):
            optimizer.nums_trainable_ops = 2  # With the softmax.
        session.compile(optimizer, "categorical_crossentropy", batch_size=len(x))
        y = np.eye(session.session.output_tensorinfo(0).dims[1], dtype=np.float32)[labels]

        def step() -> None:
            self.loss = session.train_step([x], [y])["loss"][0]

        return step


PEERS = PyTorch, PyTorchChannelsLast, Onert
