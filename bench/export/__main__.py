"""Writes each FILE given: NAME.onnx by TorchScript's exporter, NAME.dynamo.onnx by Dynamo's."""

import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import torch
from transformers import AutoModel, AutoModelForImageClassification, logging

from export import images, sequences, vision
from export.recipe import Recipe, write

RECIPES: dict[str, Callable[[], Recipe]] = {
    "resnet18": lambda: vision.classifier("resnet18.a1_in1k"),
    "resnet34": lambda: vision.classifier("resnet34.a1_in1k"),
    "resnet50": lambda: vision.classifier("resnet50.a1_in1k"),
    "densenet121": lambda: vision.classifier("densenet121.ra_in1k"),
    "unet": vision.unet,
    "mobilenetv2": lambda: vision.classifier("mobilenetv2_100.ra_in1k"),
    "mobilenetv3": lambda: vision.classifier("mobilenetv3_large_100.ra_in1k"),
    "efficientnet-b0": lambda: vision.classifier("efficientnet_b0.ra_in1k"),
    "mobilenetv4": lambda: vision.classifier("mobilenetv4_conv_small.e2400_r224_in1k"),
    "vit": lambda: vision.vision_transformer(
        "google/vit-base-patch16-224", AutoModelForImageClassification
    ),
    "dinov2": lambda: vision.vision_transformer("facebook/dinov2-small", AutoModel),
    "detr": lambda: vision.detr("facebook/detr-resnet-50"),
    "distilbert": lambda: sequences.text_encoder("distilbert/distilbert-base-uncased"),
    "whisper-encoder": lambda: sequences.whisper_encoder("openai/whisper-tiny"),
    "whisper": lambda: sequences.whisper("openai/whisper-tiny"),
    "t5": lambda: sequences.t5("google-t5/t5-small"),
    "smollm2": lambda: sequences.decoder("HuggingFaceTB/SmolLM2-135M-Instruct"),
    "distilgpt2": lambda: sequences.decoder("distilbert/distilgpt2"),
    "gpt2": lambda: sequences.decoder("openai-community/gpt2"),
    "lstm": lambda: sequences.recurrent(torch.nn.LSTM, 64, 128, 2, False),
    "gru": lambda: sequences.recurrent(torch.nn.GRU, 128, 256, 1, True),
    "bilstm": lambda: sequences.recurrent(torch.nn.LSTM, 80, 200, 3, True),
    "convnext": lambda: vision.classifier("convnext_atto.d2_in1k", vision.ANY_SIZE),
    "regnet": lambda: vision.random_classifier("regnet_y_400mf"),
    "swin": lambda: vision.classifier("swin_tiny_patch4_window7_224.ms_in1k"),
    "mobilevit": vision.mobilevit,
    "shufflenet": lambda: vision.random_classifier("shufflenet_v2_x1_0"),
    "squeezenet": lambda: vision.random_classifier("squeezenet1_1"),
    "googlenet": lambda: vision.random_classifier("googlenet", aux_logits=False),
    "lraspp": vision.segmenter,
    "s3d": vision.video_classifier,
    "yolo": images.yolo,
    "style-transfer": images.style_transfer,
    "super-resolution": images.super_resolution,
    "denoiser": images.denoiser,
    "mpnet": lambda: sequences.text_encoder("sentence-transformers/all-mpnet-base-v2"),
    "deberta": sequences.deberta,
    "wav2vec2": lambda: sequences.wav2vec2("facebook/wav2vec2-base-960h"),
    "conformer": sequences.conformer,
    "recommender": sequences.recommender,
}

warnings.simplefilter("ignore")
logging.set_verbosity_error()
logging.disable_progress_bar()
for path in map(Path, sys.argv[1:]):
    print(f"Exporting {path.name}", file=sys.stderr)
    name, _, exporter = path.stem.partition(".")
    torch.manual_seed(0)
    unfinished = path.with_suffix(f".{os.getpid()}.onnx")
    write(RECIPES[name](), unfinished, exporter == "dynamo")
    unfinished.rename(path)
