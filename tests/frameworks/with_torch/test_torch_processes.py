"""PyTorch programs of several processes."""

import contextlib
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader

import poolkit.torch
from torch_cases import assert_close, counting, enabled, normal

STEPS = 2


def test_a_process_from_import_to_exit():
    script = """
import sys, poolkit
assert "torch" not in sys.modules
poolkit.torch.enable()
import torch
x = torch.ones(1, 4, 64, 64, requires_grad=True)
poolkit.torch.max_pool(torch.max_pool2d(x, 2), 2, layout="NCHW").sum().backward()
assert "torch._dynamo" not in sys.modules and "torchvision" not in sys.modules
import torchvision
torchvision.ops.roi_align(torch.ones(1, 64, 9, 9), [torch.tensor([[1.0, 1, 7, 7]] * 50)], 7)
print(sorted(poolkit.stats().items()))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == "[('max_pool', 2), ('max_pool_grad', 2), ('roi_align', 1)]\n"


def test_no_forked_child_hangs():
    command = [sys.executable, Path(__file__).with_name("torch_forks.py")]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "answered\n"), done.stderr


@pytest.fixture
def three_threads():
    """In poolkit's own pool and in PyTorch's."""
    ours, theirs = poolkit.get_num_threads(), torch.get_num_threads()
    poolkit.set_num_threads(3)
    torch.set_num_threads(3)
    yield
    poolkit.set_num_threads(ours)
    torch.set_num_threads(theirs)


def stock_pools(x):
    return F.avg_pool2d(F.max_pool2d(x, 3, 1), 2)


def pools_of(module):
    return lambda x: module.avg_pool(module.max_pool(x, 3, 1, layout="NCHW"), 2, layout="NCHW")


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning", "ignore:This DataLoader will")
@pytest.mark.usefixtures("three_threads")
@pytest.mark.parametrize(
    ("pools", "setting"),
    [
        pytest.param(pools_of(poolkit), contextlib.nullcontext, id="poolkit"),
        pytest.param(pools_of(poolkit.torch), contextlib.nullcontext, id="poolkit.torch"),
        pytest.param(stock_pools, enabled, id="enabled"),
    ],
)
def test_forked_data_loader_workers(pools, setting):
    def load(x):
        with counting() as runs:
            y = pools(x)
        return y.numpy(), runs, os.getpid()

    # Each is large enough to be shared among threads, and has a shape and so a plan of its own.
    inputs = [normal(2, 32, 96, 96 + seed, seed=seed) for seed in range(6)]
    expected = tuple(map(stock_pools, inputs))
    with setting():
        # The workers inherit the first three plans, and make the others.
        assert_close(pools(inputs[0]), expected[0])
        with ThreadPoolExecutor(2) as threads:
            assert_close(tuple(threads.map(pools, inputs[1:3])), expected[1:3])
        workers = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 120}
        loader = DataLoader(inputs, batch_size=None, collate_fn=load, **workers)
        results, runs, processes = zip(*loader, strict=True)
        assert_close(pools(inputs[-1]), expected[-1])
    assert_close(tuple(map(torch.from_numpy, results)), expected)
    assert list(runs) == [{"max_pool": 1, "avg_pool": 1}] * len(inputs)
    assert len(set(processes) - {os.getpid()}) == 2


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
