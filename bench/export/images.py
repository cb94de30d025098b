"""Architectures that no installed package has, with random weights."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

from export.recipe import Recipe
from export.vision import ANY_SIZE, settled


def layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> Any:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.SiLU())


def cross_stage(inputs: int, outputs: int, depth: int = 1) -> Any:
    half = outputs // 2
    steps = (nn.Sequential(layer(half, half), layer(half, half)) for _ in range(depth))
    return nn.ModuleList([layer(inputs, outputs, 1), *steps, layer((2 + depth) * half, outputs, 1)])


def cross(stage: Any, x: Any) -> Any:
    first, *steps, last = stage
    parts = list(first(x).chunk(2, 1))
    for step in steps:
        parts.append(parts[-1] + step(parts[-1]))
    return last(torch.cat(parts, 1))


def yolo() -> Recipe:
    """A detector of YOLOv8n's layout, which gives a box and 80 scores for each place."""

    def head(inputs: int, width: int) -> Any:
        return nn.Sequential(layer(inputs, width), layer(width, width), nn.Conv2d(width, width, 1))

    def call(model: Any, x: Any) -> Any:
        x, levels = model.stem(x), []
        for shrink, stage in zip(model.shrink, model.stages, strict=True):
            levels.append(x := cross(stage, shrink(x)))
        pyramid = [model.pyramid[0](levels.pop())]
        for _ in range(3):
            pyramid.append(functional.max_pool2d(pyramid[-1], 5, 1, 2))
        coarse = [model.pyramid[1](torch.cat(pyramid, 1))]
        for stage in model.up:
            larger = functional.interpolate(coarse[-1], scale_factor=2.0)
            coarse.append(cross(stage, torch.cat([larger, levels.pop()], 1)))
        fine = [coarse.pop()]
        for shrink, stage in zip(model.shrink_again, model.down, strict=True):
            fine.append(cross(stage, torch.cat([shrink(fine[-1]), coarse.pop()], 1)))
        heads = zip(fine, model.sides, model.classes, strict=True)
        found = [torch.cat([sides(x), classes(x)], 1).flatten(2) for x, sides, classes in heads]
        sides, classes = torch.cat(found, 2).split([64, 80], 1)
        bins = sides.unflatten(1, (4, 16)).transpose(1, 2).softmax(1)
        near, far = model.expectation(bins).flatten(1, 2).chunk(2, 1)
        return torch.cat([(far - near) / 2, near + far, classes.sigmoid()], 1)

    model = nn.Module()
    model.stem = layer(3, 16, 3, 2)
    model.shrink = nn.ModuleList(layer(n, 2 * n, 3, 2) for n in (16, 32, 64, 128))
    model.stages = nn.ModuleList(map(cross_stage, *[(32, 64, 128, 256)] * 2, (1, 2, 2, 1)))
    model.pyramid = nn.ModuleList([layer(256, 128, 1), layer(512, 256, 1)])
    model.up = nn.ModuleList(cross_stage(3 * n, n) for n in (128, 64))
    model.shrink_again = nn.ModuleList(layer(n, n, 3, 2) for n in (64, 128))
    model.down = nn.ModuleList(cross_stage(3 * n, 2 * n) for n in (64, 128))
    model.sides = nn.ModuleList(head(n, 64) for n in (64, 128, 256))
    model.classes = nn.ModuleList(head(n, 80) for n in (64, 128, 256))
    model.expectation = nn.Conv2d(16, 1, 1, bias=False)
    image = torch.randn(2, 3, 256, 256), ANY_SIZE
    return settled(Recipe(model, {"image": image}, {"found": "batch _ places"}, call))


def style_transfer() -> Recipe:
    """The network of Johnson, Alahi and Fei-Fei, with instance normalisation."""

    def reflected(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> list[Any]:
        return [nn.ReflectionPad2d(size // 2), nn.Conv2d(inputs, outputs, size, stride)]

    def normalised(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> list[Any]:
        norm = nn.InstanceNorm2d(outputs, affine=True)
        return [*reflected(inputs, outputs, size, stride), norm, nn.ReLU()]

    def call(model: Any, x: Any) -> Any:
        x = model.down(x)
        for block in model.blocks:
            x = x + block(x)
        return model.up(x)

    model, double = nn.Module(), nn.Upsample(scale_factor=2)
    model.down = nn.Sequential(
        *normalised(3, 32, 9), *normalised(32, 64, 3, 2), *normalised(64, 128, 3, 2)
    )
    model.blocks = nn.ModuleList(
        nn.Sequential(*normalised(128, 128), *normalised(128, 128)[:-1]) for _ in range(5)
    )
    model.up = nn.Sequential(
        double, *normalised(128, 64), double, *normalised(64, 32), *reflected(32, 3, 9)
    )
    image = torch.zeros(2, 3, 32, 48), ANY_SIZE
    return settled(Recipe(model, {"image": image}, {"styled": ANY_SIZE}, call))


def super_resolution() -> Recipe:
    """Six convolutions and a pixel shuffle, added to the enlarged input."""
    layers = []
    for inputs in 3, 64, 64, 64, 64:
        layers += [nn.Conv2d(inputs, 64, 3, padding=1), nn.PReLU(64)]
    return Recipe(
        nn.Sequential(*layers, nn.Conv2d(64, 48, 3, padding=1), nn.PixelShuffle(4)),
        {"image": (torch.zeros(2, 3, 16, 24), ANY_SIZE)},
        {"enlarged": ANY_SIZE},
        lambda model, x: model(x) + functional.interpolate(x, scale_factor=4.0),
    )


def denoiser() -> Recipe:
    """A diffusion model's U-Net of three levels, with group normalisation and attention."""

    def convolution(inputs: int, outputs: int) -> Any:
        return nn.Sequential(
            nn.GroupNorm(32, inputs), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, padding=1)
        )

    def block(inputs: int, outputs: int) -> Any:
        skip = nn.Conv2d(inputs, outputs, 1) if inputs != outputs else nn.Identity()
        first, second = convolution(inputs, outputs), convolution(outputs, outputs)
        return nn.ModuleList([first, nn.Linear(128, outputs), second, skip])

    def residual(block: Any, x: Any, time: Any) -> Any:
        first, shift, second, skip = block
        return skip(x) + second(first(x) + shift(time)[:, :, None, None])

    def attend(model: Any, x: Any) -> Any:
        tokens = model.norm(x).flatten(2).transpose(1, 2)
        heads = (part(tokens).unflatten(2, (4, 32)).transpose(1, 2) for part in model.parts)
        mixed = functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        return x + model.mix(mixed).transpose(1, 2).reshape(x.shape)

    def call(model: Any, x: Any, step: Any) -> Any:
        angles = step[:, None] * 1e-4 ** (torch.arange(32) / 32)
        time = model.time(torch.cat([angles.sin(), angles.cos()], 1))
        x, skipped = model.stem(x), []
        for down, shrink in zip(model.down, model.shrink, strict=True):
            skipped.append(residual(down, x, time))
            x = shrink(skipped[-1])
        x = residual(model.middle[1], attend(model, residual(model.middle[0], x, time)), time)
        for enlarge, up in zip(model.enlarge, model.up, strict=True):
            x = enlarge(functional.interpolate(x, scale_factor=2.0))
            x = residual(up, torch.cat([x, skipped.pop()], 1), time)
        return model.head(x)

    model = nn.Module()
    model.time = nn.Sequential(nn.Linear(64, 128), nn.SiLU(), nn.Linear(128, 128), nn.SiLU())
    model.stem, model.head = nn.Conv2d(4, 64, 3, padding=1), convolution(64, 4)
    model.down = nn.ModuleList([block(64, 64), block(64, 128)])
    model.shrink = nn.ModuleList(nn.Conv2d(n, n, 3, 2, 1) for n in (64, 128))
    model.middle = nn.ModuleList(block(128, 128) for _ in range(2))
    model.norm, model.mix = nn.GroupNorm(32, 128), nn.Linear(128, 128)
    model.parts = nn.ModuleList(nn.Linear(128, 128) for _ in range(3))
    model.enlarge = nn.ModuleList(nn.Conv2d(128, 128, 3, padding=1) for _ in range(2))
    model.up = nn.ModuleList([block(256, 128), block(192, 64)])
    inputs = {"image": (torch.zeros(2, 4, 16, 24), ANY_SIZE), "step": (torch.ones(2), "batch")}
    return settled(Recipe(model, inputs, {"noise": ANY_SIZE}, call))
