"""Recipes for models that read images."""

from typing import Any

import timm
import torch
import torchvision
import transformers
from torch import nn

from export.recipe import Recipe

ANY_SIZE = "batch _ height width"
NORMALISATIONS = nn.BatchNorm2d, nn.BatchNorm3d, nn.InstanceNorm2d, nn.GroupNorm, nn.LayerNorm


def settled(recipe: Recipe) -> Recipe:
    """Makes random weights like trained ones in their normalisations.

    Without batch statistics the activations fade away, and scales of 1 are dropped on export.
    """
    for layer in recipe.module.modules():
        if isinstance(layer, NORMALISATIONS):
            layer.momentum = None
            nn.init.normal_(layer.weight, 1, 0.1)
            nn.init.normal_(layer.bias, 0, 0.1)
    with torch.no_grad():
        recipe.call(recipe.module.train(), *(example for example, _ in recipe.inputs.values()))
    return recipe


def classifier(name: str, axes: str = "batch") -> Recipe:
    model = timm.create_model(name, pretrained=True)
    image = torch.zeros(2, *model.pretrained_cfg["input_size"])
    return Recipe(model, {"image": (image, axes)}, {"logits": "batch"})


def random_classifier(name: str, **options: bool) -> Recipe:
    model, image = torchvision.models.get_model(name, **options), torch.randn(4, 3, 160, 160)
    return settled(Recipe(model, {"image": (image, ANY_SIZE)}, {"logits": "batch"}))


def mobilevit() -> Recipe:
    """The weights are random."""
    inputs = {"image": (torch.randn(4, 3, 256, 256), "batch")}
    return settled(Recipe(timm.create_model("mobilevit_xxs"), inputs, {"logits": "batch"}))


def segmenter() -> Recipe:
    """The weights are random."""
    model = torchvision.models.get_model("lraspp_mobilenet_v3_large", weights_backbone=None)
    inputs = {"image": (torch.randn(4, 3, 128, 128), ANY_SIZE)}
    return settled(Recipe(model, inputs, {"logits": ANY_SIZE}, lambda model, x: model(x)["out"]))


def video_classifier() -> Recipe:
    """The weights are random."""
    model = torchvision.models.get_model("s3d")
    model.avgpool = nn.AdaptiveAvgPool3d(1)
    clip = torch.randn(2, 3, 8, 96, 96), "batch _ frames"
    return settled(Recipe(model, {"clip": clip}, {"logits": "batch"}))


def unet() -> Recipe:
    """Four levels from 32 channels, with random weights."""

    def block(inputs: int, outputs: int) -> Any:
        layers = []
        for channels in inputs, outputs:
            convolution = nn.Conv2d(channels, outputs, 3, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(outputs, momentum=None), nn.ReLU()]
        return nn.Sequential(*layers)

    def call(model: Any, x: Any) -> Any:
        skipped = []
        for down in model.down[:-1]:
            skipped.append(down(x))
            x = nn.functional.max_pool2d(skipped[-1], 2)
        x = model.down[-1](x)
        for enlarge, up in zip(model.enlarge, model.up, strict=True):
            x = up(torch.cat([enlarge(x), skipped.pop()], 1))
        return model.head(x)

    widths = [32, 64, 128, 256]
    model = nn.Module()
    model.down = nn.ModuleList(map(block, [3, *widths], [*widths, 512]))
    model.enlarge = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, 2) for n in widths[::-1])
    model.up = nn.ModuleList(block(2 * n, n) for n in widths[::-1])
    model.head = nn.Conv2d(widths[0], 2, 1)
    image = torch.randn(2, 3, 64, 96)
    call(model, image)  # Gathers the batch statistics, without which the activations fade away.
    return Recipe(model, {"image": (image, ANY_SIZE)}, {"logits": ANY_SIZE}, call)


def vision_transformer(name: str, loader: Any) -> Recipe:
    return Recipe(
        loader.from_pretrained(name),
        {"image": (torch.zeros(2, 3, 224, 224), "batch")},
        {"output": "batch"},
        lambda model, image: model(image)[0],
    )


def detr(name: str) -> Recipe:
    return Recipe(
        transformers.DetrForObjectDetection.from_pretrained(name),
        {"image": (torch.zeros(2, 3, 160, 224), ANY_SIZE)},
        {"logits": "batch", "boxes": "batch"},
        lambda model, image: model(image)[:2],
    )
