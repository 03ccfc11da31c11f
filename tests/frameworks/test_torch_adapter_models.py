"""Whole PyTorch programs with poolkit enabled."""

import importlib.resources
import multiprocessing
import os
from datetime import timedelta

import torch
import torch.distributed as dist
from PIL import Image
from torch import nn

import poolkit.torch
from torch_cases import assert_close, channels_last, enabled, normal

STEPS = 2


def network():
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 8, 3), nn.MaxPool2d(3, 2, 1), nn.PixelShuffle(2), nn.AvgPool2d(2, 1)]
    layers += [poolkit.torch.MinPool(3, 2, "same", layout="NCHW"), nn.AdaptiveAvgPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(8, 5)).double()


def train(model, batch, scale=1.0):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(STEPS):
        optimizer.zero_grad()
        (model(batch).pow(2).sum() * scale).backward()
        optimizer.step()
    return tuple(parameter.detach() for parameter in model.parameters())


def run_rank(rank, batch, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    meeting = f"file://{folder}/meeting"
    dist.init_process_group("gloo", meeting, timedelta(seconds=120), world_size=2, rank=rank)
    with enabled() as runs:
        parameters = train(nn.parallel.DistributedDataParallel(network()), torch.from_numpy(batch))
    dist.destroy_process_group()
    torch.save((parameters, dict(runs)), folder / f"{rank}.pt")


def test_distributed_training_with_an_empty_batch(tmp_path):
    batch = normal(4, 3, 12, 12)
    # The server imports PyTorch once for both ranks, and has started no threads when it forks.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["poolkit.torch", "torch._dynamo"])
    ranks = [
        context.Process(target=run_rank, args=(rank, samples.numpy(), tmp_path), daemon=True)
        for rank, samples in enumerate([batch, batch[:0]])
    ]
    for process in ranks:
        process.start()
    # The ranks' gradients are averaged, and the second one's are 0.
    expected = train(network(), batch, 0.5)
    assert not any(map(torch.equal, expected, network().parameters()))
    for process in ranks:
        process.join(180)
    assert [process.exitcode for process in ranks] == [0, 0]
    pools = ("max_pool", "avg_pool", "min_pool", "adaptive_avg_pool")
    ops = (*pools, *(f"{pool}_grad" for pool in pools), "depth_to_space", "space_to_depth")
    for rank in (0, 1):
        parameters, runs = torch.load(tmp_path / f"{rank}.pt")
        assert runs == dict.fromkeys(ops, STEPS)
        assert_close(parameters, expected)


def test_resnet_18_on_a_photograph():
    import timm  # noqa: PLC0415  The ranks import this module too, and have no use for it.

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    with Image.open(str(importlib.resources.files("skimage") / "data" / "chelsea.png")) as cat:
        batch = prepare(cat.convert("RGB"))[None]

    def logits_and_gradient(x):
        with torch.no_grad():
            logits = model(x)
        return logits, torch.autograd.grad(model(x).max(), model.conv1.weight)[0]

    for x in (batch, channels_last(batch)):
        stock = logits_and_gradient(x)
        with enabled() as runs:
            found = logits_and_gradient(x)
        forward = {"max_pool": 2, "adaptive_avg_pool": 2}
        assert runs == forward | {"max_pool_grad": 1, "adaptive_avg_pool_grad": 1}
        # The sums of the global average are in another order.
        torch.testing.assert_close(found[0], stock[0], rtol=0, atol=1e-5)
        torch.testing.assert_close(
            found[1], stock[1], rtol=0, atol=1e-5 * stock[1].abs().max().item()
        )
        assert "cat" in timm.data.ImageNetInfo().index_to_description(int(found[0].argmax()))
