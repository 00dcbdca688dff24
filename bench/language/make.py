"""Makes the models that are named, unless they are there. It needs the exporters' environment."""

import functools
import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from .folders import FOLDER, python_with

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
WHISPER = "openai/whisper-tiny"
Source = Callable[[], Path]


def published(repository: str) -> Path:
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(repository, allow_patterns=["*.json", "*.safetensors", "*.txt"]))


def tool(module: str, *arguments: str | Path, python: str | Path = sys.executable) -> None:
    """Runs an exporter, and shows its chatter only if it fails."""
    command = [str(python), "-m", module, *map(str, arguments)]
    ended = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if ended.returncode:
        sys.exit(f"{module} failed:\n{ended.stdout[-4000:]}")


def copy_settings(source: Path, folder: Path) -> None:
    for path in [*source.glob("*.json"), *source.glob("*.jinja")]:
        shutil.copyfile(path, folder / path.name)


def seeded_checkpoint(folder: Path) -> None:
    """A Llama of 1.07 billion seeded weights in bfloat16, with SmolLM2's vocabulary."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    copy_settings(published(SMOLLM2), folder)
    config = AutoConfig.from_pretrained(
        folder,
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=16,
        num_attention_heads=16,
        num_key_value_heads=4,
        head_dim=128,
        initializer_range=0.02,
    )
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)


def genai(source: Source, precision: str, folder: Path) -> None:
    options: list[str | Path] = ["-p", precision, "-e", "cpu", "-c", folder / "cache"]
    builder = "onnxruntime_genai.models.builder"
    tool(builder, "-i", source(), "-o", folder, *options, python=python_with("exports"))


def optimum(source: Source, task: str, folder: Path) -> None:
    tool("optimum.exporters.onnx", "--model", source(), "--task", task, folder)
    if (folder / "decoder_model_merged.onnx").exists():
        (folder / "decoder_model.onnx").unlink()
        (folder / "decoder_with_past_model.onnx").unlink()


def int8(source: Source, folder: Path) -> None:
    from onnxruntime.quantization import QuantType, quantize_dynamic

    copy_settings(source(), folder)
    for path in source().glob("*.onnx"):
        # ONNX Runtime's ConvInteger has long needed unsigned weights.
        kind = QuantType.QUInt8 if path.name.startswith("encoder") else QuantType.QInt8
        options = {"EnableSubgraph": True}
        quantize_dynamic(path, folder / path.name, weight_type=kind, extra_options=options)


def q4(source: Source, folder: Path) -> None:
    import onnx
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    copy_settings(source(), folder)
    model = onnx.load(source() / "model.onnx")
    quantizer = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True)
    quantizer.process()
    onnx.save(quantizer.model.model, folder / "model.onnx")


def tflite(quantization: str, folder: Path) -> None:
    copy_settings(published(SMOLLM2), folder)
    tool(
        "litert_torch.generative.examples.smollm.convert_v2_to_tflite",
        f"--checkpoint_path={published(SMOLLM2)}",
        f"--output_path={folder}",
        "--prefill_seq_lens=128",
        "--kv_cache_max_len=1280",
        f"--quantize={quantization}",
    )


def gguf_q4_0(source: Source, folder: Path) -> None:
    """For llama.cpp. The shared table is Q4_0 too, so it reads no more bytes than the others do."""
    import gguf
    from safetensors import safe_open

    config = json.loads((source() / "config.json").read_text())
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    names, kind = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers), gguf.GGMLQuantizationType
    with safe_open(source() / "model.safetensors", "pt") as weights:
        for key in sorted(weights.keys()):
            array, name = weights.get_tensor(key).float().numpy(), names.get_name(key, [".weight"])
            if "q_proj" in key or "k_proj" in key:  # It rotates neighbours, not a head's halves.
                halves = array.reshape(-1, 2, config["hidden_size"] // heads // 2, array.shape[1])
                array = halves.swapaxes(1, 2).reshape(array.shape)
            if array.ndim == 1:
                writer.add_tensor(name, array)
            else:
                writer.add_tensor(name, gguf.quantize(array, kind.Q4_0), raw_dtype=kind.Q4_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def recipes() -> dict[str, Callable[[Path], None]]:
    use = functools.partial
    smollm2, whisper = use(published, SMOLLM2), use(published, WHISPER)
    seeded = use(made, "llama1b-checkpoint")
    return {
        "smollm2-int4": use(genai, smollm2, "int4"),
        "smollm2-fp32": use(genai, smollm2, "fp32"),
        "smollm2-gguf": use(gguf_q4_0, smollm2),
        "llama1b-checkpoint": seeded_checkpoint,
        "llama1b-int4": use(genai, seeded, "int4"),
        "llama1b-gguf": use(gguf_q4_0, seeded),
        "smollm2-optimum": use(optimum, smollm2, "text-generation-with-past"),
        "smollm2-optimum-int8": use(int8, use(made, "smollm2-optimum")),
        "smollm2-optimum-q4": use(q4, use(made, "smollm2-optimum")),
        "smollm2-tflite": use(tflite, "dynamic_int8"),
        "smollm2-tflite-fp32": use(tflite, "none"),
        "whisper": use(optimum, whisper, "automatic-speech-recognition-with-past"),
        "whisper-int8": use(int8, use(made, "whisper")),
    }


def made(name: str) -> Path:
    """A model's folder appears only once it is whole."""
    folder, unfinished = FOLDER / name, FOLDER / f"{name}.unfinished"
    if not folder.exists():
        print(f"Making {name}", file=sys.stderr)
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        recipes()[name](unfinished)
        unfinished.rename(folder)
    return folder


if __name__ == "__main__":
    for wanted in sys.argv[1:]:
        made(wanted)
