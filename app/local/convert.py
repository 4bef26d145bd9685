"""Converts a model of the SmolLM family from safetensors to the GGUF file that llama.cpp reads."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal

Precision = gguf.GGMLQuantizationType

# llama.cpp knows each way of splitting text by a name. A wrong guess would quietly spoil every answer.
PRE_TOKENIZERS = {("llama", "Digits", "ByteLevel"): "smollm", ("smollm3", "Split", "ByteLevel"): "smaug-bpe"}
ARCHITECTURES = ("llama", "smollm3")  # their tensors have the same names and layout


def convert(source: Path, target: Path) -> None:
    """Raises ValueError for a model that this cannot convert faithfully."""
    config = json.loads((source / "config.json").read_bytes())
    if config.get("model_type") not in ARCHITECTURES or config.get("rope_scaling"):
        raise ValueError("only the Llama and SmolLM3 architectures without RoPE scaling can be converted")
    writer = gguf.GGUFWriter(target, config["model_type"])
    _add_shape(writer, config)
    _add_tokenizer(writer, source, config)
    _add_weights(writer, source, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    splitters = tuple(step["type"] for step in (tokenizer["pre_tokenizer"] or {}).get("pretokenizers", []))
    pre_tokenizer = PRE_TOKENIZERS.get((config["model_type"], *splitters))
    if pre_tokenizer is None:
        raise ValueError("only SmolLM's kind of tokenizer can be converted")
    tokens = {index: (text, gguf.TokenType.NORMAL) for text, index in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = (
            added["content"],
            (gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED),
        )
    vocabulary = [tokens.get(index, (f"[PAD{index}]", gguf.TokenType.UNUSED)) for index in range(config["vocab_size"])]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list([text for text, _ in vocabulary])
    writer.add_token_types([kind for _, kind in vocabulary])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)


def _add_weights(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary_heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    shards = sorted(source.glob("*.safetensors"))
    if not shards:
        raise ValueError("it has no safetensors file")
    for shard in shards:
        for name, tensor in SafetensorsLocal(shard).tensors.items():
            gguf_name = names.get_name(name, try_suffixes=(".weight", ".bias"))
            if gguf_name is None:
                raise ValueError(f"the tensor {name} is not one of Llama's")
            values = _floats(tensor)
            if heads := rotary_heads.get(name.split(".")[-2]):
                values = _interleave_halves(values, heads)
            precision = _precision(gguf_name, values.ndim)
            writer.add_tensor(gguf_name, gguf.quantize(values, precision), raw_dtype=precision)


def _floats(tensor: LocalTensor) -> np.ndarray:
    rows = np.asarray(tensor.mmap_bytes()).reshape(*tensor.shape[:-1], -1)
    return gguf.dequantize(rows, Precision[tensor.dtype])


def _interleave_halves(values: np.ndarray, heads: int) -> np.ndarray:
    """Transformers rotates a head's first half against its second; llama.cpp rotates neighbouring rows."""
    return values.reshape(heads, 2, -1, *values.shape[1:]).swapaxes(1, 2).reshape(values.shape)


def _precision(name: str, dimensions: int) -> Precision:
    if dimensions == 1:
        return Precision.F32
    # Four bits for the layers, where the time goes; eight for the embeddings, which rounding hurts most.
    return Precision.Q4_0 if name.startswith("blk.") else Precision.Q8_0
