"""PyTorch in eager mode, through the functions that a program would call."""

from collections.abc import Callable
from functools import partial
from typing import Any

import timm
import torch

import poolkit.torch
from cases import Route
from layer_cases import LayerCase

torch.set_num_threads(1)

_TRAINING_BATCH = 8


def version() -> str:
    return str(torch.__version__)


def enable() -> None:
    poolkit.torch.enable()


def _function(case: LayerCase) -> Callable[[Any], Any]:
    if case.block:
        shuffle = torch.pixel_shuffle if case.op == "depth_to_space" else torch.pixel_unshuffle
        return lambda x: shuffle(x, case.block)
    pool = getattr(torch.nn.functional, f"{case.op.removesuffix('_grad')}{case.rank}d")
    if case.adaptive:
        return partial(pool, output_size=case.spatial(case.plan.forward_shape))
    return partial(pool, kernel_size=case.window, stride=case.strides, padding=case.padding)


def layer(case: LayerCase) -> Route | None:
    if case.block and case.mode != "CRD":
        return None
    function, x = _function(case), torch.from_numpy(case.channels_first(case.x))
    run: Callable[[], Any] = partial(function, x)
    if case.backward:
        y, dy = function(x.requires_grad_()), torch.from_numpy(case.channels_first(case.dy))

        def run() -> Any:
            return torch.autograd.grad(y, x, dy, retain_graph=True)[0]

    return Route(run, lambda: case.from_channels_first(run().numpy()))


def _resnet_18(batch: int) -> tuple[Any, Any]:
    """The pretrained network, and pictures of noise."""
    torch.manual_seed(0)
    return timm.create_model("resnet18.a1_in1k", pretrained=True), torch.randn(batch, 3, 224, 224)


def _inference() -> Route:
    model, pictures = _resnet_18(1)
    model.eval()

    def run() -> Any:
        with torch.inference_mode():
            return model(pictures).numpy()

    return Route.allocating(run)


def _training_step() -> Route:
    model, pictures = _resnet_18(_TRAINING_BATCH)
    labels = torch.arange(_TRAINING_BATCH)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9)

    def run() -> Any:
        """Gives the first layer's gradient, which has passed through both pools."""
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(pictures), labels).backward()
        optimizer.step()
        return model.conv1.weight.grad.numpy()

    return Route.allocating(run)


MODELS: dict[str, Callable[[], Route]] = {
    "ResNet-18 inference, batch 1": _inference,
    f"ResNet-18 training step, batch {_TRAINING_BATCH}": _training_step,
}
