"""PyTorch's programs, eager and under `torch.compile`."""

import itertools
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torchvision
from torch import nn
from torch.nn import functional
from torchvision.models import detection

import poolkit.torch
from adapted import Program
from cases import Route

# Or its compilers' processes would still be starting during the first timings.
os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
torch.set_num_threads(1)

enable = poolkit.torch.enable
MODES = ("Eager", "Compiled")

Compiler = Callable[[Any], Any]
"""Takes a function or a module, and gives it back as it is or compiled."""


def version() -> str:
    return str(torch.__version__)


def _inference(function: Callable[..., Any], *arguments: Any) -> Route:
    return Route.allocating(torch.no_grad()(lambda: function(*arguments)))


def _with_backward(loss: Callable[..., Any], x: Any, *others: Any) -> Route:
    x.requires_grad_()

    def run() -> list[Any]:
        value = loss(x, *others)
        return [value.detach(), *torch.autograd.grad(value, x)]

    return Route.allocating(run)


def _training_step(model: Any, pictures: Any, compiler: Compiler) -> Route:
    labels, forward = torch.arange(len(pictures)), compiler(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9)
    first_weights = next(model.parameters())

    def run() -> Any:
        """Gives the first layer's gradient, which has passed through every pool."""
        optimizer.zero_grad()
        functional.cross_entropy(forward(pictures), labels).backward()
        optimizer.step()
        return first_weights.grad

    return Route.allocating(run)


def _keypoints(compiler: Compiler) -> Route:
    """Keeps local maxima, and then those that only a suppressed score had hidden."""
    pool = partial(functional.max_pool2d, kernel_size=9, stride=1, padding=4)

    def suppress(scores: Any) -> Any:
        kept = scores == pool(scores)
        for _ in range(2):
            near = pool(kept.float()) > 0
            rest = scores.masked_fill(near, 0)
            kept = kept | ((rest == pool(rest)) & ~near)
        return scores * kept

    return _inference(compiler(suppress), torch.rand(1, 1, 480, 640))


def _skeleton(shape: tuple[int, ...], compiler: Compiler) -> Route:
    """A soft skeleton is what openings remove from ever more eroded copies of a picture."""
    pool = getattr(functional, f"max_pool{len(shape) - 2}d")

    def loss(prediction: Any, truth: Any) -> Any:
        skeleton = torch.zeros_like(prediction)
        for _ in range(3):
            eroded = -pool(-prediction, 3, 1, 1)
            removed = functional.relu(prediction - pool(eroded, 3, 1, 1))
            skeleton, prediction = skeleton + removed * (1 - skeleton), eroded
        return 1 - (skeleton * truth).sum() / skeleton.sum()

    return _with_backward(compiler(loss), torch.rand(shape), torch.rand(shape))


def _trend(compiler: Compiler) -> Route:
    """Splits series of [batch, time, variable] into a moving average and the rest."""

    def loss(series: Any) -> Any:
        first, last = series[:, :1].expand(-1, 12, -1), series[:, -1:].expand(-1, 12, -1)
        padded = torch.cat([first, series, last], 1)
        trend = functional.avg_pool1d(padded.transpose(1, 2), 25, 1).transpose(1, 2)
        return (series - trend).square().mean()

    return _with_backward(compiler(loss), torch.randn(32, 336, 321))


def _box_features(compiler: Compiler) -> Route:
    height, width = 800, 1088
    levels = {str(s): torch.randn(1, 256, height // s, width // s) for s in (4, 8, 16, 32)}
    sizes = 32 * 16 ** torch.rand(1000, 1) * (0.7 + 0.6 * torch.rand(1000, 2))
    corners = torch.rand(1000, 2) * (torch.tensor([width, height]) - sizes)
    align = torchvision.ops.MultiScaleRoIAlign(list(levels), 7, 2)
    boxes = torch.cat([corners, corners + sizes], 1)
    arguments = levels, [boxes], [(height, width)]
    # The first call works out the scales, with code that cannot be compiled.
    align(*arguments)
    return _inference(compiler(align), *arguments)


def _detector(compiler: Compiler) -> Route:
    backbone = detection.backbone_utils.resnet_fpn_backbone(backbone_name="resnet18", weights=None)
    model = detection.FasterRCNN(backbone, num_classes=2, min_size=320).eval()
    # The rest has shapes that depend on the data.
    model.backbone = compiler(backbone)
    detect = _inference(model, [torch.rand(3, 320, 416)]).run

    def box_scores() -> Any:
        """With random weights, rounding would decide which of the boxes are detections."""
        seen: list[Any] = []
        with model.roi_heads.box_predictor.register_forward_hook(
            lambda *call: seen.extend(call[2])
        ):
            detect()
        return seen

    return Route(detect, box_scores)


def _classifier(name: str, compiler: Compiler, **options: Any) -> Route:
    model = torchvision.models.get_model(name, **options).eval()
    # With the default weights the picture would fade out before it reached the result.
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight)
    return _inference(compiler(model), torch.randn(1, 3, 224, 224))


def _resnet_step(compiler: Compiler) -> Route:
    return _training_step(torchvision.models.resnet18(), torch.randn(4, 3, 224, 224), compiler)


def _lenet_step(compiler: Compiler) -> Route:
    model = nn.Sequential(
        *(nn.Conv2d(1, 6, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(256, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU()),
        nn.Linear(84, 10),
    )
    return _training_step(model, torch.randn(1, 1, 28, 28), compiler)


def _tiny_pool(compiler: Compiler) -> Route:
    return Route.allocating(partial(compiler(nn.MaxPool2d(2)), torch.randn(1, 4, 8, 8)))


def _many_shapes(compiler: Compiler) -> Route:
    pictures = [torch.randn(1, 4, *size) for size in itertools.product(range(8, 48), range(8, 33))]
    pool = compiler(nn.MaxPool2d(2))
    return Route.allocating(lambda: [pool(picture) for picture in pictures])


def _program(route: Callable[[Compiler], Route], **targets: float) -> Program:
    def start(mode: str) -> Route:
        torch.manual_seed(0)
        torch.compiler.reset()
        return route(torch.compile if mode == "Compiled" else lambda function: function)

    return Program(start, targets)


PROGRAMS = {
    "Keypoint suppression: five 9x9 max pools on 480x640": _program(_keypoints, Compiled=8),
    "Soft skeleton loss, 2-D, with backward": _program(partial(_skeleton, (4, 1, 256, 256))),
    "Soft skeleton loss, 3-D, with backward": _program(partial(_skeleton, (1, 1, 64, 64, 64))),
    "Series trend by a 25-wide average, with backward": _program(_trend),
    "`MultiScaleRoIAlign`, 1,000 boxes": _program(_box_features, Eager=8),
    "Faster R-CNN on ResNet-18, one picture of 320x416": _program(_detector),
    "GoogLeNet, one picture": _program(partial(_classifier, "googlenet", init_weights=False)),
    "MobileNetV3-Small, one picture": _program(partial(_classifier, "mobilenet_v3_small")),
    "ResNet-18, one picture": _program(partial(_classifier, "resnet18")),
    "ResNet-18, a training step on 4 pictures": _program(_resnet_step),
    "LeNet, a training step on one picture": _program(_lenet_step),
    "One pool of 1x4x8x8": _program(_tiny_pool),
    "Small pools of 1,000 shapes in rotation": _program(_many_shapes),
}
