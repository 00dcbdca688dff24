"""Whole networks learn as they do in PyTorch, and onert opens what was tuned."""

import numpy as np
import onert
import pytest
import torch
import twite

from bench.training import networks
from bench.training.circle import to_circle

OPTIMISERS = {
    "sgd": (torch.optim.SGD, {"momentum": 0.9}),
    "adamw": (torch.optim.AdamW, {"weight_decay": 0.1}),
}


# At these rates PyTorch's own loss falls steadily. Higher ones magnify any rounding, or diverge.
@pytest.mark.parametrize(
    "name, optimizer, rate",
    [
        ("mobilenet-v2", "sgd", 4e-6),
        ("mobilenet-v3-small", "adamw", 3e-5),
        ("resnet-18", "sgd", 1e-4),
        ("bert-mini", "sgd", 1e-2),
        ("bert-mini", "adamw", 1e-4),
        ("lstm", "adamw", 3e-3),
        ("gru", "sgd", 1e-1),
    ],
)
def test_twenty_steps_follow_pytorch(name, optimizer, rate, tmp_path):
    network, path = networks.build(name), tmp_path / "model.onnx"
    networks.export(name, network, path)
    kind, options = OPTIMISERS[optimizer]
    theirs = kind([p for p in network.parameters() if p.requires_grad], rate, **options)
    ours = twite.train.Trainer(path, None, optimizer, rate, **options)
    got, wanted = [], []
    for step in range(20):
        x, y = networks.batch(name, 3, step % 2)
        theirs.zero_grad()
        loss = torch.nn.functional.cross_entropy(network(torch.from_numpy(x)), torch.from_numpy(y))
        loss.backward()
        theirs.step()
        wanted.append(loss.item())
        got.append(ours.step(x, y))
    print(
        f"{wanted[0]:.4f} to {wanted[-2]:.4f}; within {np.abs(np.subtract(got, wanted)).max():.1e}"
    )
    assert wanted[-2] < 0.9 * wanted[0]
    np.testing.assert_allclose(got, wanted, rtol=0, atol=2e-3 * wanted[0])


@pytest.mark.parametrize("classes", [None, 3])
def test_onert_runs_a_tuned_circle_file(classes, tmp_path):
    network, (x, y) = (
        networks.fold_norms(networks.build("mobilenet-v2")),
        networks.batch("mobilenet-v2", 2),
    )
    model, path = to_circle(network, torch.from_numpy(x[:1])), tmp_path / "tuned.circle"
    x = np.ascontiguousarray(np.moveaxis(x, 1, -1))
    trainer = twite.train.Trainer(model, learning_rate=1e-2, trainable=3, classes=classes)
    losses = [trainer.step(x, y % 3) for _ in range(3)]
    assert losses[-1] < losses[0]
    trainer.save(path)
    (theirs,) = onert.infer.session(str(path)).infer([x[:1]])
    np.testing.assert_allclose(twite.load(path)(x[:1]), theirs, rtol=0, atol=1e-4)
    np.testing.assert_allclose(
        trainer.evaluate(x[:1], y[:1] % 3).loss, -np.log(theirs[0, y[0] % 3]), rtol=1e-3
    )
