"""One second of a noisy signal through a filter, with the three spectra."""

import functools
from dataclasses import dataclass

import numpy as np

from convscope_core.demos.signals.rows import circular_convolution
from convscope_core.demos.signals.settings import SAMPLE_RATE, SignalSetup
from convscope_core.util.arrays import Array

TONES = {4: 1.0, 20: 0.7, 60: 0.5}
"""The amplitude at each frequency."""


def _recording(setup: SignalSetup) -> Array:
    turns = 2 * np.pi * np.arange(SAMPLE_RATE) / SAMPLE_RATE
    match setup.recording:
        case "tones":
            clean = np.sum([size * np.sin(hertz * turns) for hertz, size in TONES.items()], axis=0)
        case "wave":
            clean = np.sin(3 * turns)
        case "pulses":
            clean = np.where(np.arange(SAMPLE_RATE) // (SAMPLE_RATE // 8) % 2, 1.0, -1.0)
    return np.asarray(clean + setup.noise * np.random.default_rng(0).standard_normal(SAMPLE_RATE))


def _pass_band(offsets: Array, low: float, high: float) -> Array:
    """Return a band-pass kernel: a difference of sincs under a Hamming window, with a gain of 1 at its centre."""
    below, above = 2 * low / SAMPLE_RATE, 2 * high / SAMPLE_RATE
    taps = (above * np.sinc(above * offsets) - below * np.sinc(below * offsets)) * np.hamming(len(offsets))
    centre = 0 if below == 0 else 1 if above == 1 else (below + above) / 2
    return np.asarray(taps / (taps @ np.cos(np.pi * centre * offsets)))


def _kernel(setup: SignalSetup, band: tuple[float, float] | None) -> Array:
    offsets = np.arange(setup.length) - setup.length // 2
    if band:
        return _pass_band(offsets, *band)
    taps = np.exp(-0.5 * (6 * offsets / setup.length) ** 2) if setup.filter == "gaussian" else np.ones(setup.length)
    return np.asarray(taps / taps.sum())


def _amplitudes(values: Array) -> Array:
    """Return the spectrum, scaled so that a sine of amplitude 1 reads 1."""
    amplitudes = np.abs(np.fft.rfft(values)) / SAMPLE_RATE
    amplitudes[1:-1] *= 2
    return amplitudes


@dataclass(frozen=True, eq=False)
class Filtering:
    """A signal, a filter's kernel, and their convolution."""

    signal: Array
    kernel: Array
    result: Array
    spectra: tuple[Array, Array, Array]
    """At each whole frequency: the signal's amplitude, the kernel's gain, and the result's amplitude."""
    band: tuple[float, float] | None
    """The frequencies that the kernel is meant to keep, unless it only smooths."""

    @property
    def noise_gain(self) -> float:
        """The share of white noise's standard deviation that gets through."""
        return float(np.linalg.norm(self.kernel))


@functools.lru_cache(2)
def filtering_of(setup: SignalSetup) -> Filtering:
    band = {"low": (0, setup.cut), "high": (setup.cut, SAMPLE_RATE / 2), "band": setup.band}.get(setup.filter)
    signal = _recording(setup)
    kernel = _kernel(setup, band)
    # The signal repeats, which makes the result's spectrum exactly the product of the other two.
    result = circular_convolution(signal, kernel)
    gain = np.abs(np.fft.rfft(kernel, SAMPLE_RATE))
    spectra = (_amplitudes(signal), gain, _amplitudes(result))
    return Filtering(signal=signal, kernel=kernel, result=result, spectra=spectra, band=band)
