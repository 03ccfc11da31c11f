"""Whole programs on SciPy, scikit-image and xarray, as their users write them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy
import skimage
import xarray
from scipy import ndimage, signal
from skimage import feature, filters, morphology

import poolkit.scipy
import poolkit.xarray
from adapted import Program
from cases import Array, Route


def version() -> str:
    return ", ".join(f"{host.__name__} {host.__version__}" for host in (scipy, skimage, xarray))


def enable() -> None:
    poolkit.scipy.enable()
    poolkit.xarray.enable()


def _spots(shape: tuple[int, ...], count: int) -> Array:
    """Blurred points of about unit height, with noise."""
    random = np.random.default_rng(0)
    points = np.zeros(shape, np.float32)
    points.flat[random.integers(points.size, size=count)] = random.uniform(0.5, 1, count)
    spots: Array = ndimage.gaussian_filter(points, 2)
    spots /= spots.max()
    spots += 0.02 * random.standard_normal(shape, np.float32)
    return spots


def _microscopy() -> Route:
    stack = (500 + 2000 * _spots((12, 512, 512), 400)).astype(np.uint16)

    def run() -> Any:
        smooth = ndimage.median_filter(stack, size=3)
        flat = np.stack([morphology.white_tophat(plane, morphology.disk(10)) for plane in smooth])
        return ndimage.binary_opening(flat > filters.threshold_otsu(flat))

    return Route.allocating(run)


def _peaks() -> Route:
    picture = _spots((2160, 3840), 500)
    return Route.allocating(
        lambda: feature.peak_local_max(picture, min_distance=10, threshold_rel=0.2)
    )


def _audio() -> Route:
    """A minute at 22,050 Hz. Each frame's bins are adjacent in memory, as an STFT leaves them."""
    sound = np.random.default_rng(0).standard_normal(60 * 22050, np.float32)
    sound += np.sin(0.1 * np.arange(len(sound)))
    spectrogram = np.abs(signal.stft(sound, nperseg=2048, noverlap=1536)[2])

    def run() -> Any:
        harmonic = ndimage.median_filter(spectrogram, size=(1, 31))
        percussive = ndimage.median_filter(spectrogram, size=(31, 1))
        return [harmonic, percussive]

    return Route.allocating(run)


def _climate(*, use_numbagg: bool) -> Route:
    """Two years of days, on a grid of two degrees."""
    xarray.set_options(use_numbagg=use_numbagg)
    random = np.random.default_rng(0)
    kelvins = 280 + 10 * random.standard_normal((730, 92, 180), np.float32)
    kelvins[random.random(kelvins.shape) < 0.05] = np.nan
    coords = {
        "time": xarray.date_range("2020-01-01", periods=730),
        "latitude": np.linspace(-90, 90, 92),
        "longitude": np.arange(0.0, 360, 2),
    }
    temperature = xarray.DataArray(kelvins, coords, list(coords))

    def run() -> Any:
        month = temperature.rolling(time=31, center=True, min_periods=15)
        return [
            daily.coarsen(latitude=4, longitude=4).mean() for daily in (month.mean(), month.max())
        ]

    return Route(run, lambda: [result.fillna(0).values for result in run()])


def _tenfold(start: Callable[[], Route]) -> Program:
    return Program(lambda _: start(), {MODES[0]: 10})


MODES = ("Whole",)
PROGRAMS = {
    "Microscopy: median, top-hat, threshold and opening, 12x512x512 uint16": _tenfold(_microscopy),
    "`peak_local_max`, 2160x3840 float32": _tenfold(_peaks),
    "Audio: two medians of 31, 1025x2585 float32": _tenfold(_audio),
    "Climate: rolling mean and maximum of 31, coarsened 4x4, 730x92x180 float32": _tenfold(
        lambda: _climate(use_numbagg=True)
    ),
    "The same, where xarray has no numbagg": _tenfold(lambda: _climate(use_numbagg=False)),
}
