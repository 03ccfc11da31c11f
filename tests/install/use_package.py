"""Run by a clean environment's Python: checks the package and the command that pip put there."""

import ctypes
import subprocess
import sys
from importlib import metadata, resources, util
from pathlib import Path

import numpy as np

import poolkit

FRAMEWORKS = {"tensorflow": "tensorflow", "torch": "torch", "xla": "jax"}


def check_functions_and_command():
    assert Path(poolkit.__file__).is_relative_to(sys.prefix)
    assert metadata.version("poolkit") == poolkit.__version__
    for name in ("py.typed", "_core.pyi", "libpoolkit.so"):
        assert (resources.files("poolkit") / name).is_file(), name

    x = np.arange(16.0).reshape(4, 4)
    assert poolkit.max_pool(x, 2, layout="HW").tolist() == [[5, 7], [13, 15]]
    np.save("x.npy", x)
    command = Path(sys.prefix) / "bin/poolkit"
    for words in ("info", "run avg_pool layout=HW window=2 x.npy -o y.npy"):
        subprocess.run([command, *words.split()], check=True, stdout=subprocess.DEVNULL)
    assert np.load("y.npy").tolist() == [[2.5, 4.5], [10.5, 12.5]]


def check_filters():
    picture = np.random.default_rng(0).integers(0, 60000, (300, 400), np.uint16)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(picture, 3, "symmetric"), (7, 7))
    for reducer in ("median", "max", "mean"):
        filtered = poolkit.window_filter(picture.astype(np.float32), reducer, 7)
        np.testing.assert_allclose(filtered, getattr(np, reducer)(windows, axis=(2, 3)), rtol=1e-5)
    advice = ""
    try:
        poolkit.window_filter(picture, "median", 0)
    except poolkit.InvalidArgumentError as error:
        advice = str(error)
    assert "window" in advice


def check_pictures_name_their_extra():
    """The extra `images` is not installed here, and the command has worked without it."""
    assert util.find_spec("pyvips") is None
    words = "run max_pool layout=HW window=2 x.npy -o y.png"
    command = [Path(sys.prefix) / "bin/poolkit", *words.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, "poolkit[images]" in done.stderr) == (1, True), done.stderr


def check_adapters():
    """No framework is installed here, so each adapter was built without its own."""
    for adapter, framework in FRAMEWORKS.items():
        assert util.find_spec(framework) is None, framework
        if adapter != "torch":  # Its native code is part of the binding.
            ctypes.CDLL(str(resources.files("poolkit") / f"libpoolkit_{adapter}.so"))
        advice = ""
        try:
            getattr(poolkit, framework).enable()
        except ImportError as error:
            advice = str(error)
        assert f"poolkit[{framework}]" in advice, framework


def check_no_framework_is_imported():
    """With stand-ins that can be imported, since an import that fails can be caught."""
    names = {"jaxlib", *FRAMEWORKS.values()}
    folder = Path("frameworks")
    folder.mkdir(exist_ok=True)
    for name in names:
        (folder / f"{name}.py").touch()
    program = f"import sys, poolkit; poolkit.stats(); assert not sys.modules.keys() & {names}"
    subprocess.run([sys.executable, "-c", program], cwd=folder, check=True)


def check_self_contained():
    mapped = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    ours = [path for path in mapped if "libhwy" in path or "libpoolkit" in path]
    assert any("libpoolkit.so" in path for path in ours)
    assert all(Path(path).is_relative_to(sys.prefix) for path in ours), ours


check_functions_and_command()
check_filters()
check_pictures_name_their_extra()
check_adapters()
check_no_framework_is_imported()
if "--self-contained" in sys.argv:
    check_self_contained()
