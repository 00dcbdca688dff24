"""Networks with seeded weights, in PyTorch and as files."""

import itertools
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torchvision
import transformers
from numpy.typing import NDArray
from torch.nn import Module

CLASSES = 10


class Bert(Module):  # type: ignore[misc]
    """BERT-Mini: four layers of 256."""

    def __init__(self) -> None:
        super().__init__()
        sizes = {"hidden_size": 256, "num_hidden_layers": 4, "num_attention_heads": 4}
        config = transformers.BertConfig(**sizes, intermediate_size=1024, num_labels=CLASSES)
        self.bert = transformers.BertForSequenceClassification(config)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.bert(tokens).logits


class Recurrent(Module):  # type: ignore[misc]
    """Two layers of 128 over frames of sound."""

    def __init__(self, kind: type[Module]) -> None:
        super().__init__()
        self.layers = kind(40, 128, 2, batch_first=True)
        self.head = torch.nn.Linear(128, CLASSES)

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        return self.head(self.layers(frames)[0][:, -1])


def perceptron() -> Module:
    linear, relu = torch.nn.Linear, torch.nn.ReLU
    return torch.nn.Sequential(
        linear(784, 512), relu(), linear(512, 256), relu(), linear(256, CLASSES)
    )


def vision(name: str) -> Callable[[], Module]:
    return lambda: torchvision.models.get_model(name, num_classes=CLASSES)


PICTURE = 3, 224, 224
# Each with the shape of one example. A single axis of 128 is tokens.
NETWORKS: dict[str, tuple[Callable[[], Module], tuple[int, ...]]] = {
    "mobilenet-v2": (vision("mobilenet_v2"), PICTURE),
    "mobilenet-v3-small": (vision("mobilenet_v3_small"), PICTURE),
    "efficientnet-b0": (vision("efficientnet_b0"), PICTURE),
    "resnet-18": (vision("resnet18"), PICTURE),
    "bert-mini": (Bert, (128,)),
    "lstm": (lambda: Recurrent(torch.nn.LSTM), (49, 40)),
    "gru": (lambda: Recurrent(torch.nn.GRU), (49, 40)),
    "perceptron": (perceptron, (784,)),
}


def batch(name: str, count: int, seed: int = 0) -> tuple[NDArray[np.generic], NDArray[np.int64]]:
    rng, shape = np.random.default_rng(seed), (count, *NETWORKS[name][1])
    x = (
        rng.integers(1, 30000, shape)
        if name == "bert-mini"
        else rng.standard_normal(shape, np.float32)
    )
    return x, rng.integers(CLASSES, size=count)


def build(name: str) -> Module:
    """In evaluation mode, which freezes its batch norms and turns dropout off."""
    torch.manual_seed(1)
    network = NETWORKS[name][0]().eval()
    with torch.no_grad():
        # An exporter stores equal weights once, which would tie a new network's zeros together.
        for weights in network.parameters():
            weights += 1e-3 * torch.randn_like(weights)
        # Or the activations would fade to nothing.
        norms = [m for m in network.modules() if isinstance(m, torch.nn.BatchNorm2d)]
        for norm in norms:
            norm.train().requires_grad_(False).momentum = 1.0
        network(torch.from_numpy(batch(name, 4)[0]))
    return network.eval()


def fold_norms(network: Module) -> Module:
    """Puts each batch norm into the convolution before it, as files ship and as trains fastest."""
    for parent in list(network.modules()):
        for (first, conv), (second, norm) in itertools.pairwise(list(parent.named_children())):
            if isinstance(norm, torch.nn.BatchNorm2d):
                setattr(
                    parent, first, torch.nn.utils.fuse_conv_bn_eval(conv, norm).requires_grad_()
                )
                setattr(parent, second, torch.nn.Identity())
    return network


def export(name: str, network: Module, path: Path) -> None:
    """For a batch of one, with any batch norms left as they are."""
    example = torch.from_numpy(batch(name, 1)[0])
    has_norms = any(isinstance(m, torch.nn.BatchNorm2d) for m in network.modules())
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network, (example,), path, dynamo=False, do_constant_folding=not has_norms
        )
