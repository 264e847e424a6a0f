"""The models of `transformers` that are exported to ONNX, and the inputs that they are given."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

EXPORTERS = ("dynamo", "torchscript")


def noise(rng, shape):
    return rng.standard_normal(shape, np.float32)


def tokens(rng, shape):
    return rng.integers(3, 90, shape)


def segments(rng, shape):
    return rng.integers(2, size=shape)


def padding_mask(rng, shape):
    """Each row is two tokens shorter than the one before."""
    return (np.arange(shape[1]) < shape[1] - 2 * np.arange(shape[0])[:, None]).astype(np.int64)


@dataclass(frozen=True)
class Architecture:
    model: str  # A class of transformers.
    inputs: dict[str, tuple[Callable, tuple]]  # How each is drawn, and its shape.
    sizes: dict[str, tuple[int, int]]  # Each named axis, in the two calls. The second is exported.
    config: dict = field(default_factory=dict)
    pretrained: str | None = None  # Without a repository, the weights are random.
    outputs: tuple[str, ...] = ("last_hidden_state",)
    part: str = ""  # The submodule that is exported.
    exporters: tuple[str, ...] = EXPORTERS

    def examples(self):
        rng = np.random.default_rng(0)
        return [
            {
                name: draw(rng, [self.sizes[n][call] if isinstance(n, str) else n for n in shape])
                for name, (draw, shape) in self.inputs.items()
            }
            for call in (0, 1)
        ]


BATCH = {"batch": (1, 2)}
LOGITS = ("logits",)
TEXT = {
    "input_ids": (tokens, ("batch", "length")),
    "attention_mask": (padding_mask, ("batch", "length")),
}
DECODER_TEXT = {"decoder_input_ids": (tokens, ("batch", "target"))}


def text(model, config=None, more=None, length=(21, 12), **options):
    sizes = BATCH | {"length": length, "target": (3, 7)}
    return Architecture(model, TEXT | (more or {}), sizes, config or {}, **options)


def images(model, config=None, height=(64, 96), width=(96, 64), **options):
    """A side that is one number is fixed."""
    sides = {"height": height, "width": width}
    shape = ("batch", 3, *(n if isinstance(n, int) else side for side, n in sides.items()))
    sizes = BATCH | {side: n for side, n in sides.items() if not isinstance(n, int)}
    return Architecture(model, {"pixel_values": (noise, shape)}, sizes, config or {}, **options)


def sound(model, config=None, samples=(3000, 2000), **options):
    inputs = {"input_values": (noise, ("batch", "samples"))}
    return Architecture(model, inputs, BATCH | {"samples": samples}, config or {}, **options)


def spectrogram(model, config=None, frames=3000, more=None, **options):
    inputs = {"input_features": (noise, ("batch", 80, frames))} | (more or {})
    return Architecture(model, inputs, BATCH | {"target": (3, 7)}, config or {}, **options)


def with_cache(model, config):
    """One layer with two key heads of 8. Its cache is among the inputs and the outputs."""
    past = (noise, ("batch", 2, "past", 8))
    inputs = TEXT | {"attention_mask": (padding_mask, ("batch", "total"))}
    sizes = BATCH | {"length": (1, 4), "past": (11, 6), "total": (12, 10)}
    outputs = ("logits", "present_key", "present_value")
    return Architecture(
        model, inputs | {"past_key": past, "past_value": past}, sizes, config, outputs=outputs
    )


def decoder(model, config, layers, heads, features, positions=True, **options):
    """With a cache in every layer, under the names that Optimum's exports have."""
    halves = [f"{layer}.{half}" for layer in range(layers) for half in ("key", "value")]
    inputs = TEXT | {"attention_mask": (padding_mask, ("batch", "total"))}
    inputs |= {"position_ids": (segments, ("batch", "length"))} if positions else {}
    inputs |= {f"past_key_values.{h}": (noise, ("batch", heads, "past", features)) for h in halves}
    sizes = BATCH | {"length": (1, 4), "past": (11, 6), "total": (12, 10)}
    outputs = ("logits", *(f"present.{half}" for half in halves))
    return Architecture(model, inputs, sizes, config, outputs=outputs, **options)


# ---- At full size

LONG = (128, 37)
PHOTO = {"height": (224, 160), "width": (224, 192)}
SEGMENTS = {"token_type_ids": (segments, ("batch", "length"))}
LLAMA = {"num_hidden_layers": 4, "hidden_size": 576, "intermediate_size": 1536}
LLAMA |= {"num_attention_heads": 9, "num_key_value_heads": 3}

FULL_SIZE = {
    "minilm": text(
        "BertModel",
        more=SEGMENTS,
        length=LONG,
        pretrained="sentence-transformers/all-MiniLM-L6-v2",
        outputs=("last_hidden_state", "pooler_output"),
    ),
    "distilbert": text(
        "DistilBertForSequenceClassification",
        length=LONG,
        pretrained="distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        outputs=LOGITS,
    ),
    "gpt2": text(
        "GPT2LMHeadModel", length=LONG, pretrained="distilbert/distilgpt2", outputs=LOGITS
    ),
    "llama": text("LlamaForCausalLM", LLAMA, length=LONG, outputs=LOGITS),
    "dinov2": images(
        "Dinov2Model", height=(224, 154), width=(224, 182), pretrained="facebook/dinov2-small"
    ),
    "whisper_encoder": spectrogram(
        "WhisperModel", pretrained="openai/whisper-tiny", part="encoder"
    ),
    "wav2vec2": sound(
        "Wav2Vec2ForCTC",
        samples=(32000, 12345),
        pretrained="facebook/wav2vec2-base-960h",
        outputs=LOGITS,
    ),
    "convnext": images("ConvNextModel", **PHOTO),
    "mobilenet_v2": images("MobileNetV2Model", **PHOTO),
    "segformer": images(
        "SegformerForSemanticSegmentation", {"num_labels": 19}, **PHOTO, outputs=LOGITS
    ),
}

FULL_SIZE_DECODERS = {
    "gpt2_decoder": decoder("GPT2LMHeadModel", {}, 6, 12, 64, pretrained="distilbert/distilgpt2"),
    "llama_decoder": decoder("LlamaForCausalLM", LLAMA, 4, 3, 64),
}

# ---- The same families, small enough for CI

LAYER = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4}
BLOCK = LAYER | {"intermediate_size": 48}
WORDS = BLOCK | {"vocab_size": 100}
GROUPED = WORDS | {"num_key_value_heads": 2}
SPECIAL = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
HALVES = {"d_model": 32} | {
    f"{half}_{setting}": value
    for half in ("encoder", "decoder")
    for setting, value in {"layers": 1, "attention_heads": 4, "ffn_dim": 48}.items()
}
WHISPER = HALVES | SPECIAL | {"vocab_size": 100, "max_source_positions": 20}
WAVES = WORDS | {"conv_dim": (16, 16), "conv_stride": (5, 4), "conv_kernel": (10, 3)}
WAVES |= {"num_conv_pos_embeddings": 16, "num_conv_pos_embedding_groups": 4}
STAGES = {"hidden_sizes": [8, 16], "depths": [1, 1]}
SEGFORMER = STAGES | {"num_encoder_blocks": 2, "sr_ratios": [4, 1], "decoder_hidden_size": 16}
SEGFORMER |= {"patch_sizes": [7, 3], "strides": [4, 2], "num_attention_heads": [1, 2]}
# With the usual epsilon, its narrow layers magnify any float32 runtime's rounding to about 1e-4.
MOBILENET = {"depth_multiplier": 0.25, "layer_norm_eps": 0.05}
VITS = WORDS | {"ffn_dim": 32, "flow_size": 16, "upsample_initial_channel": 16}
VITS |= {"upsample_rates": [4, 2], "upsample_kernel_sizes": [8, 4], "resblock_kernel_sizes": [3]}
VITS |= {"resblock_dilation_sizes": [[1, 3]], "prior_encoder_num_flows": 1}
VITS |= {"prior_encoder_num_wavenet_layers": 1, "duration_predictor_num_flows": 2}
VITS |= {"depth_separable_num_layers": 1, "noise_scale": 0.0, "noise_scale_duration": 0.0}


def shrunk(name, config, inputs=None, **sizes):
    full = FULL_SIZE[name]
    changes = {"inputs": inputs or full.inputs, "sizes": full.sizes | sizes}
    return replace(full, config=config, pretrained=None, **changes)


SMALL = {
    "bert": shrunk("minilm", WORDS),
    "distilbert": shrunk("distilbert", LAYER | {"vocab_size": 100, "hidden_dim": 48}),
    "gpt2": shrunk("gpt2", LAYER | SPECIAL | {"vocab_size": 100}),
    "llama": shrunk("llama", GROUPED),
    "dinov2": shrunk("dinov2", LAYER | {"image_size": 70}, height=(28, 56), width=(84, 42)),
    "whisper_encoder": spectrogram("WhisperModel", WHISPER, frames=40, part="encoder"),
    "wav2vec2": sound("Wav2Vec2ForCTC", WAVES, outputs=LOGITS),
    "convnext": images("ConvNextModel", STAGES | {"num_stages": 2}),
    # It always has 17 blocks, which the dynamo exporter is slow on.
    "mobilenet_v2": images("MobileNetV2Model", MOBILENET, 96, 96, exporters=("torchscript",)),
    "segformer": images("SegformerForSemanticSegmentation", SEGFORMER, 64, 96, outputs=LOGITS),
    # torch.export cannot follow its branches on data.
    "vits": text("VitsModel", VITS, outputs=("waveform",), exporters=("torchscript",)),
}

TWO_LAYERS = {"num_hidden_layers": 2}
SMALL_DECODERS = {
    "small_gpt2_decoder": decoder("GPT2LMHeadModel", SMALL["gpt2"].config | TWO_LAYERS, 2, 4, 8),
    "small_llama_decoder": decoder("LlamaForCausalLM", GROUPED | TWO_LAYERS, 2, 2, 8, False),
}

# ---- Other families, also small

EAGER = {"attn_implementation": "eager"}  # For those on whose default the dynamo exporter fails.
T5 = {"vocab_size": 100, "d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 1, "num_heads": 4}
PATCHES = BLOCK | {"image_size": 32, "patch_size": 8}
SWIN = {"image_size": 64, "embed_dim": 16, "depths": [2, 1], "num_heads": [2, 4], "window_size": 4}
RESNET = STAGES | {"model_type": "resnet", "embedding_size": 8, "out_features": ["stage2"]}
MOBILEVIT = {"hidden_sizes": [16, 16, 16], "neck_hidden_sizes": [8, 8, 8, 16, 16, 16, 32]}
EFFICIENTNET = {"width_coefficient": 0.25, "depth_coefficient": 0.25, "hidden_dim": 320}
DPT = PATCHES | {"num_hidden_layers": 2, "backbone_out_indices": [0, 1], "fusion_hidden_size": 16}
DPT |= {"neck_hidden_sizes": [8, 16], "reassemble_factors": [2, 0.5]}
BOXES = ("logits", "pred_boxes")

OTHERS = {
    "t5": text("T5ForConditionalGeneration", T5 | EAGER, DECODER_TEXT, outputs=LOGITS),
    "bart": text(
        "BartForConditionalGeneration", HALVES | {"vocab_size": 100}, DECODER_TEXT, outputs=LOGITS
    ),
    "deberta_v2": text(
        "DebertaV2Model",
        WORDS | {"relative_attention": True, "position_buckets": 8, "pos_att_type": ["p2c", "c2p"]},
    ),
    "mpnet": text("MPNetModel", WORDS),
    "roberta": text("RobertaModel", WORDS),
    "modernbert": text(
        "ModernBertModel",
        WORDS
        | SPECIAL
        | {"num_hidden_layers": 2, "local_attention": 8, "cls_token_id": 1, "sep_token_id": 2},
    ),
    "qwen2_cache": with_cache("Qwen2ForCausalLM", GROUPED),
    "gemma2": text(
        "Gemma2ForCausalLM", GROUPED | {"head_dim": 8, "sliding_window": 5}, outputs=LOGITS
    ),
    "bloom": text("BloomForCausalLM", LAYER | {"vocab_size": 100}, outputs=LOGITS),
    # Its scan is unrolled, so the length is fixed.
    "mamba": Architecture(
        "MambaModel",
        {"input_ids": (tokens, ("batch", 6))},
        BATCH,
        {"vocab_size": 100, "hidden_size": 16, "num_hidden_layers": 1, "state_size": 4},
        exporters=("dynamo",),  # The other writes an invalid Tile.
    ),
    "whisper": spectrogram(
        "WhisperForConditionalGeneration",
        WHISPER | {"decoder_start_token_id": 1},
        frames=40,
        more=DECODER_TEXT,
        outputs=LOGITS,
        exporters=("dynamo",),  # The other lacks torch.diff.
    ),
    "wavlm": sound("WavLMModel", WAVES),
    "vit": images("ViTForImageClassification", PATCHES, 32, 32, outputs=LOGITS),
    "swin": images("SwinModel", SWIN | EAGER, 64, 64),
    "clip": text(
        "CLIPModel",
        {"text_config": WORDS | SPECIAL, "vision_config": PATCHES, "projection_dim": 16},
        {"pixel_values": (noise, ("batch", 3, 32, 32))},
        outputs=("logits_per_image", "text_embeds", "image_embeds"),
    ),
    "detr": images(
        "DetrForObjectDetection",
        HALVES | {"backbone_config": RESNET, "num_queries": 5},
        outputs=BOXES,
    ),
    "yolos": images(
        "YolosForObjectDetection",
        PATCHES | {"image_size": [32, 48], "num_detection_tokens": 5},
        outputs=BOXES,
    ),
    "mobilevit": images("MobileViTModel", MOBILEVIT, 64, 64),
    "efficientnet": images("EfficientNetModel", EFFICIENTNET, 64, 64),
    "dpt": images("DPTForDepthEstimation", DPT, 32, 32, outputs=("predicted_depth",)),
}
