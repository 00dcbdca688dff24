"""Pretrained models as PyTorch exports them. Each is exported once, into the build folder.

Usage: exports.py FOLDER NAME EXPORTER
"""

import sys
from pathlib import Path

import timm
import torch
import transformers


class Logits(torch.nn.Module):
    """Gives a model's inputs by name, and takes only its logits."""

    def __init__(self, model, *names, **settings):
        super().__init__()
        self.model, self.names, self.settings = model, names, settings

    def forward(self, *inputs):
        return self.model(**dict(zip(self.names, inputs, strict=True)), **self.settings).logits


class Decoder(torch.nn.Module):
    """Takes and gives the cache as a key and a value for each layer."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, *inputs):
        tokens, mask, positions, *past = inputs
        cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        out = self.model(tokens, attention_mask=mask, position_ids=positions, past_key_values=cache)
        return out.logits, *(t for x in out.past_key_values.layers for t in (x.keys, x.values))


# Each gives a module, and for each input an example and the names of its free axes.


def resnet():
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True)
    return model, {"pictures": (torch.zeros(2, 3, 224, 224), {0: "batch"})}


def vit():
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return Logits(model, "pixel_values"), {"pictures": (torch.zeros(2, 3, 224, 224), {0: "batch"})}


def whisper():
    model = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    return Logits(model, "input_features", "decoder_input_ids", use_cache=False), {
        "spectrum": (torch.zeros(1, 80, 3000), {}),
        "tokens": (torch.ones(1, 4, dtype=torch.int64), {1: "length"}),
    }


def gpt2():
    model = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")
    heads, size = model.config.n_head, model.config.n_embd // model.config.n_head
    return Decoder(model), {
        "tokens": (torch.ones(1, 3, dtype=torch.int64), {1: "new"}),
        "mask": (torch.ones(1, 8, dtype=torch.int64), {1: "all"}),
        "positions": (torch.arange(5, 8)[None], {1: "new"}),
        **{
            f"past{i}": (torch.zeros(1, heads, 5, size), {2: "old"})
            for i in range(2 * model.config.n_layer)
        },
    }


def export(path, name, exporter):
    module, inputs = {make.__name__: make for make in (resnet, vit, whisper, gpt2)}[name]()
    examples, axes = zip(*inputs.values(), strict=True)
    if exporter == "dynamo":
        shapes = tuple(dict.fromkeys(free, torch.export.Dim.DYNAMIC) for free in axes)
        settings = {"dynamic_shapes": (shapes,) if isinstance(module, Logits | Decoder) else shapes}
    else:
        settings = {"dynamo": False, "dynamic_axes": dict(zip(inputs, axes, strict=True))}
    torch.onnx.export(module.eval(), examples, path, input_names=list(inputs), **settings)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    partial = folder.with_suffix(".partial")
    partial.mkdir(parents=True, exist_ok=True)
    export(partial / "model.onnx", *sys.argv[2:])
    partial.rename(folder)
