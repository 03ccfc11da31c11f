"""Real CUDA tensors of PyTorch, CuPy and JAX, against poolkit's own results on the CPU.

Each library's tests need a GPU and that library's CUDA build. Where the order of streams matters,
slow work comes first, so that an op that does not wait for it reads the wrong values.
"""

import contextlib
import gc
import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import poolkit
from poolkit._base import runtime
from samples import CUDA_OPS, POSITIONS, SAMPLES, call, ops_with

# Or JAX would take most of the GPU from the others.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

pytestmark = pytest.mark.skipif(
    poolkit.devices() == ["cpu"], reason=f"needs a GPU: {'; '.join(runtime.why_no_cuda())}"
)

IMAGES = np.random.default_rng(0).normal(size=(8, 16, 64, 64)).astype(np.float32)
SLOW_SIDE = 4096


def pool(x, **options):
    return poolkit.max_pool(x, 3, 2, 1, layout="NCHW", **options)


class Torch:
    def __init__(self):
        self.module = torch = pytest.importorskip("torch")
        if not torch.cuda.is_available():
            pytest.skip("this PyTorch has no CUDA")
        self.kind = torch.Tensor

    def upload(self, array):
        return self.module.from_numpy(array).cuda()

    def download(self, tensor):
        return tensor.cpu().numpy()

    def side_stream(self):
        return self.module.cuda.stream(self.module.cuda.Stream())

    def is_busy(self):
        return not self.module.cuda.current_stream().query()

    def zeros(self, shape):
        return self.module.zeros(shape, device="cuda")


class CuPy:
    def __init__(self):
        self.module = pytest.importorskip("cupy")
        self.kind = self.module.ndarray

    def upload(self, array):
        return self.module.asarray(array)

    def download(self, tensor):
        return tensor.get()

    def side_stream(self):
        return self.module.cuda.Stream(non_blocking=True)

    def is_busy(self):
        return not self.module.cuda.get_current_stream().done

    def zeros(self, shape):
        return self.module.zeros(shape, "float32")


class Jax:
    def __init__(self):
        self.module = jax = pytest.importorskip("jax")
        if jax.default_backend() != "gpu":
            pytest.skip("this JAX has no CUDA")
        self.kind = jax.Array

    def upload(self, array):
        return self.module.numpy.asarray(array)

    def download(self, tensor):
        return np.asarray(tensor)

    def zeros(self, shape):
        return self.module.numpy.zeros(shape, "float32")


class Unknown:
    """Hides a tensor's library."""

    def __init__(self, tensor):
        self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__


every_library = pytest.mark.parametrize("make", [Torch, CuPy, Jax])
with_streams = pytest.mark.parametrize("make", [Torch, CuPy])


def late(library, x):
    """The values of `x`, ready only after some tens of milliseconds of work on the device."""
    zeros = library.zeros((SLOW_SIDE, SLOW_SIDE))
    for _ in range(50):
        zeros = zeros @ zeros
    return x + zeros[0, 0]


@every_library
@pytest.mark.parametrize("op", CUDA_OPS)
def test_known_values(make, op):
    library = make()
    result = call(op, **{name: library.upload(a) for name, a in SAMPLES[op].arrays.items()})
    assert isinstance(result, library.kind)
    assert result.__dlpack_device__()[0] == 2
    assert_allclose(library.download(result), SAMPLES[op].expected, rtol=1e-6)


@every_library
@pytest.mark.parametrize("op", ops_with(*POSITIONS))
def test_lists(make, op):
    library, arrays = make(), SAMPLES[op].arrays
    given = {n: a.tolist() if n in POSITIONS else library.upload(a) for n, a in arrays.items()}
    assert_allclose(library.download(call(op, **given)), SAMPLES[op].expected, rtol=1e-6)


@every_library
def test_indices_scalars_and_empty_batches(make):
    library = make()
    x = library.upload(IMAGES)
    assert pool(x[:0]).shape == (0, 16, 32, 32)
    indices = pool(x, return_indices=True)[1]
    assert_array_equal(library.download(indices), pool(IMAGES, return_indices=True)[1])
    found = poolkit.where(poolkit.greater(x, 3))
    assert_array_equal(library.download(found), np.argwhere(IMAGES > 3))


@with_streams
def test_a_side_stream_is_followed_and_not_waited_for(make):
    library = make()
    with library.side_stream():
        x = library.upload(IMAGES)
        pool(late(library, -x))  # Loading a kernel may wait for the device.
        y = pool(late(library, x))
        assert library.is_busy()
        assert_array_equal(library.download(y), pool(IMAGES))


@with_streams
def test_out_may_be_a_view(make):
    library = make()
    whole = library.zeros((8, 32, 32, 32))
    out = whole[:, ::2]
    assert pool(library.upload(IMAGES), out=out) is out
    assert_array_equal(library.download(whole)[:, ::2], pool(IMAGES))
    assert not library.download(whole)[:, 1::2].any()


@every_library
@pytest.mark.parametrize("make_other", [Torch, CuPy, Jax])
def test_libraries_mix_and_dropped_inputs_outlast_the_op(make, make_other):
    library, other = make(), make_other()
    with contextlib.ExitStack() as streams:
        for each in {make: library, make_other: other}.values():
            if hasattr(each, "side_stream"):
                streams.enter_context(each.side_stream())
        a, b = library.upload(IMAGES), other.upload(IMAGES)
        result = poolkit.greater(late(library, a), -b)
        gc.collect()
        reuses = [b + 100 for _ in range(4)]
        assert_array_equal(library.download(result), IMAGES > -IMAGES)
        assert_array_equal(other.download(reuses[0]), IMAGES + 100)


@every_library
def test_an_unknown_librarys_result_goes_to_any_other(make):
    library = make()
    y = pool(Unknown(late(library, library.upload(IMAGES))))
    assert isinstance(y, poolkit.CudaTensor)
    importer = library.module.numpy if make is Jax else library.module
    assert_array_equal(library.download(importer.from_dlpack(y)), pool(IMAGES))


def test_torch_keeps_channels_last_and_bfloat16():
    torch = Torch().module
    x = torch.from_numpy(IMAGES).to("cuda", torch.bfloat16, memory_format=torch.channels_last)
    y = pool(x)
    assert y.is_contiguous(memory_format=torch.channels_last)
    assert torch.equal(y, torch.nn.functional.max_pool2d(x, 3, 2, 1))


def test_torch_pinned_memory_is_on_the_cpu():
    torch = Torch().module
    assert_array_equal(pool(torch.from_numpy(IMAGES).pin_memory()).numpy(), pool(IMAGES))


def test_torch_on_another_device():
    torch = Torch().module
    if "cuda:1" not in poolkit.devices():
        pytest.skip("needs two GPUs")
    y = pool(torch.from_numpy(IMAGES).to("cuda:1"))
    assert (y.device.index, torch.cuda.current_device()) == (1, 0)
    assert_array_equal(y.cpu().numpy(), pool(IMAGES))


def forward_and_back(x):
    y, indices = pool(x, return_indices=True)
    return poolkit.max_pool_grad(IMAGES.shape, y, 3, 2, 1, layout="NCHW", indices=indices)


def test_torch_graph():
    library = Torch()
    torch, x = library.module, library.zeros(IMAGES.shape)
    mask, graph = x > 0, torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(poolkit.UnsupportedError):
            poolkit.where(mask)
        with pytest.raises(poolkit.UnsupportedError):
            poolkit.gather(x, [0])
        dx = forward_and_back(x)
    for values in (IMAGES, -IMAGES):
        x.copy_(library.upload(values))
        graph.replay()
        assert_allclose(library.download(dx), forward_and_back(values), rtol=1e-6)


def test_cupy_graph():
    library = CuPy()
    with library.side_stream() as stream:
        x, y = library.zeros(IMAGES.shape), library.zeros((8, 16, 32, 32))
        stream.begin_capture()
        pool(x, out=y)
        graph = stream.end_capture()
        x.set(IMAGES)
        graph.launch(stream)
        assert_array_equal(y.get(), pool(IMAGES))


def test_cupy_reversed_views_and_fortran_order():
    cupy = CuPy().module
    y = pool(cupy.asfortranarray(cupy.asarray(IMAGES))[:, :, ::-1])
    assert y.flags.f_contiguous
    assert_array_equal(y.get(), pool(IMAGES[:, :, ::-1]))


def test_cupy_managed_memory():
    cupy = CuPy().module
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        x = cupy.asarray(IMAGES)
    assert_array_equal(pool(x).get(), pool(IMAGES))


def test_jax_may_donate_an_input_once_it_is_released():
    library = Jax()
    x = late(library, library.upload(IMAGES))
    y = pool(x)
    poolkit.release_inputs()
    negated = library.module.jit(lambda x: -x, donate_argnums=0)(x)
    assert_array_equal(y, pool(IMAGES))
    assert_array_equal(negated, -IMAGES)


def test_jax_cannot_be_written_to():
    library = Jax()
    with pytest.raises(poolkit.InvalidArgumentError, match="out must be writable"):
        pool(library.upload(IMAGES), out=library.zeros((8, 16, 32, 32)))
