"""SmolLM2-135M in 4 bits, as ONNX Runtime's builder and llama.cpp each write it."""

import ctypes
import json
import os
import subprocess
import sys
from pathlib import Path

from cases import CACHE
from workloads import ROOT

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FOLDER = CACHE / "language"
TOOLS, ONNX, GGUF = FOLDER / "tools", FOLDER / "onnx/model.onnx", FOLDER / "q4_0.gguf"


def install_tools() -> None:
    pins, installed = ROOT / "requirements/language.txt", TOOLS / "pins.txt"
    if not installed.exists() or installed.read_text() != pins.read_text():
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--upgrade"]
        subprocess.run([*pip, "--target", TOOLS, "-r", pins], check=True)
        installed.write_text(pins.read_text())
    sys.path.append(str(TOOLS))


def build_onnx() -> None:
    builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-m", MODEL]
    options = ["-p", "int4", "-e", "cpu", "--extra_options", "hf_token=false"]
    subprocess.run(
        [*builder, "-o", ONNX.parent, "-c", FOLDER / "downloads", *options],
        env=os.environ | {"PYTHONPATH": str(TOOLS)},
        check=True,
        capture_output=True,
    )


def write_gguf(path: Path) -> None:
    """In f32 and without a tokenizer, since the benchmark feeds token numbers."""
    import gguf
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    config = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_text())
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    size = config["hidden_size"] // heads
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, tensor in load_file(hf_hub_download(MODEL, "model.safetensors")).items():
        weights = tensor.float().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbours, and Transformers the halves of a head.
            halves = weights.reshape(-1, 2, size // 2, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def build_gguf() -> None:
    import llama_cpp

    wide, narrow = FOLDER / "f32.gguf", FOLDER / "partial.gguf"
    write_gguf(wide)
    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0
    if llama_cpp.llama_model_quantize(
        bytes(wide), bytes(narrow), ctypes.byref(options)
    ):
        raise RuntimeError("llama.cpp cannot quantise the model")
    wide.unlink()
    narrow.rename(GGUF)


def prepare() -> None:
    install_tools()
    if not ONNX.with_name("tokenizer.json").exists():
        build_onnx()
    if not GGUF.exists():
        build_gguf()
