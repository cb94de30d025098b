"""Recipes for models that read text, speech or other sequences."""

from itertools import combinations, pairwise
from typing import Any

import torch
import transformers

from export.recipe import Recipe


def tokens(length: int, axis: str) -> tuple[Any, str]:
    return torch.ones(2, length, dtype=torch.int64), f"batch {axis}"


def padding_mask(length: int, axis: str) -> tuple[Any, str]:
    """It hides a token, since tracing drops a mask that hides none."""
    mask, axes = tokens(length, axis)
    mask[1, 1] = 0
    return mask, axes


def text_encoder(name: str) -> Recipe:
    return encoding(transformers.AutoModel.from_pretrained(name))


def deberta() -> Recipe:
    """Four layers of DeBERTa v3's smallest size, with random weights."""
    config = transformers.DebertaV2Config(
        vocab_size=30000,
        hidden_size=384,
        intermediate_size=1536,
        num_attention_heads=6,
        num_hidden_layers=4,
        relative_attention=True,
        position_buckets=256,
        position_biased_input=False,
        pos_att_type=["p2c", "c2p"],
        norm_rel_ebd="layer_norm",
        share_att_key=True,
    )
    return encoding(transformers.AutoModel.from_config(config))


def encoding(model: Any) -> Recipe:
    return Recipe(
        model,
        {"input_ids": tokens(7, "length"), "attention_mask": padding_mask(7, "length")},
        {"last_hidden_state": "batch length"},
        lambda model, ids, mask: model(input_ids=ids, attention_mask=mask)[0],
    )


def decoder(name: str) -> Recipe:
    """A language model with its cache, under the names that Optimum's exports use."""
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    config = model.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    shape = 2, heads, 5, config.hidden_size // config.num_attention_heads
    parts = [f"{i}.{part}" for i in range(config.num_hidden_layers) for part in ("key", "value")]

    def call(model: Any, ids: Any, mask: Any, positions: Any, *past: Any) -> Any:
        layers = tuple(zip(past[::2], past[1::2], strict=True))
        cache = transformers.DynamicCache(layers)
        result = model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        grown = result.past_key_values.layers
        return result.logits, *(part for layer in grown for part in (layer.keys, layer.values))

    inputs = {
        "input_ids": tokens(3, "length"),
        "attention_mask": padding_mask(8, "total"),
        "position_ids": tokens(3, "length"),
    }
    inputs |= {f"past_key_values.{part}": (torch.zeros(shape), "batch _ past") for part in parts}
    outputs = {"logits": "batch length"} | {f"present.{part}": "batch _ total" for part in parts}
    return Recipe(model, inputs, outputs, call)


def t5(name: str) -> Recipe:
    return Recipe(
        transformers.T5ForConditionalGeneration.from_pretrained(name),
        {
            "input_ids": tokens(7, "length"),
            "attention_mask": padding_mask(7, "length"),
            "decoder_input_ids": tokens(3, "decoded"),
        },
        {"logits": "batch decoded"},
        lambda model, *inputs: model(*inputs, use_cache=False).logits,
    )


def spectrogram() -> tuple[Any, str]:
    return torch.zeros(2, 80, 3000), "batch"


def whisper_encoder(name: str) -> Recipe:
    return Recipe(
        transformers.WhisperModel.from_pretrained(name).encoder,
        {"input_features": spectrogram()},
        {"last_hidden_state": "batch"},
        lambda model, features: model(features)[0],
    )


def whisper(name: str) -> Recipe:
    return Recipe(
        transformers.WhisperForConditionalGeneration.from_pretrained(name),
        {"input_features": spectrogram(), "decoder_input_ids": tokens(3, "decoded")},
        {"logits": "batch decoded"},
        lambda model, features, ids: model(features, decoder_input_ids=ids).logits,
    )


def recurrent(kind: Any, inputs: int, hidden: int, layers: int, bidirectional: bool) -> Recipe:
    """The weights are random."""
    return Recipe(
        kind(inputs, hidden, layers, batch_first=True, bidirectional=bidirectional),
        {"steps": (torch.zeros(1, 5, inputs), "batch length")},
        {"states": "batch length"},
        lambda model, steps: model(steps)[0],
    )


def wav2vec2(name: str) -> Recipe:
    """All of its convolutions, and the first two of its twelve like layers."""
    return Recipe(
        transformers.AutoModelForCTC.from_pretrained(name, num_hidden_layers=2),
        {"sound": (torch.zeros(2, 4000), "batch samples")},
        {"logits": "batch frames"},
        lambda model, sound: model(sound)[0],
    )


def conformer() -> Recipe:
    """Six layers of the smallest Conformer, with relative positions and random weights."""
    config = transformers.Wav2Vec2ConformerConfig(
        hidden_size=144,
        intermediate_size=576,
        num_attention_heads=4,
        num_hidden_layers=6,
        hidden_act="swish",
        max_source_positions=2000,
    )
    return Recipe(
        transformers.AutoModel.from_config(config).encoder,
        {"steps": (torch.zeros(2, 9, 144), "batch length")},
        {"states": "batch length"},
        lambda model, steps: model(steps)[0],
    )


def recommender() -> Recipe:
    """DLRM's layout on 13 numbers and 26 categories, with random weights."""

    def perceptron(*widths: int) -> Any:
        pairs = ((torch.nn.Linear(*pair), torch.nn.ReLU()) for pair in pairwise(widths))
        return torch.nn.Sequential(*(layer for pair in pairs for layer in pair))

    def call(model: Any, numbers: Any, categories: Any) -> Any:
        dense = model.bottom(numbers)
        looked_up = [table(categories[:, n]) for n, table in enumerate(model.tables)]
        vectors = torch.stack([dense, *looked_up], 1)
        rows, columns = zip(*combinations(range(27), 2), strict=True)
        pairs = (vectors @ vectors.transpose(1, 2))[:, torch.tensor(rows), torch.tensor(columns)]
        return model.top(torch.cat([dense, pairs], 1)).sigmoid()

    model = torch.nn.Module()
    model.bottom = perceptron(13, 512, 256, 64, 16)
    model.tables = torch.nn.ModuleList(torch.nn.Embedding(30000, 16) for _ in range(26))
    model.top = perceptron(367, 512, 256, 1)[:-1]
    inputs = {"numbers": (torch.zeros(2, 13), "batch"), "categories": tokens(26, "_")}
    return Recipe(model, inputs, {"chance": "batch"}, call)
