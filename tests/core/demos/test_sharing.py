import numpy as np
import pytest
from scipy import signal

from convscope_core.demos.sharing.counts import Counts, count_words, growth, memory_words
from convscope_core.demos.sharing.matrix import matrix_around
from convscope_core.demos.sharing.settings import CountSetup
from convscope_core.document.document import Bank, Document, Sliding, Source
from convscope_core.document.traces import convolution_trace
from convscope_core.ops.geometry import PADDING_MODES
from convscope_core.util.errors import InputError


def test_the_opening_counts():
    counts = Counts(CountSetup(), 1024)
    assert (counts.dense, counts.shared) == (3_145_728_000, 27)
    assert (count_words(counts.dense), memory_words(counts.dense)) == ("3.15 billion", "12.6 GB")
    assert counts.zooms[-1] == pytest.approx(31.45728)
    assert count_words(999_999) == "1 million"


def test_the_image_grows_from_the_filters_size():
    assert growth(CountSetup(side=6)) == [3, 4, 5, 6]
    assert growth(CountSetup(side=3)) == [3]


@pytest.mark.parametrize("bad", [{"side": 2}, {"units": 0}, {"channels": 10**30}])
def test_impossible_sizes_are_refused(bad):
    with pytest.raises(InputError):
        CountSetup(**bad)


def stage_of(shape, sliding, depth=1):
    random = np.random.default_rng(0)
    bank = Bank(random.uniform(1, 2, (1, depth, 3, 2)), np.array([0.5]))
    source = Source.of("Noise", random.normal(size=shape), is_image=False)
    return convolution_trace(Document(source, bank, sliding=sliding)).stages[0]


SLIDINGS = [
    Sliding(),
    Sliding(flip=True, stride=(2, 1), padding="full"),
    Sliding(padding=((5, 0), (0, 1))),
    *(Sliding(padding="same", dilation=(1, 2), padding_mode=mode) for mode in PADDING_MODES),
    Sliding(transposed=True, stride=(2, 2), output_padding=(1, 0)),
    Sliding(transposed=True, flip=True, padding=((1, 1), (0, 0))),
]


@pytest.mark.parametrize("sliding", SLIDINGS)
@pytest.mark.parametrize("shape", [(4, 5), (40, 30)])
def test_the_matrix_times_the_input_is_the_output(shape, sliding):
    stage = stage_of(shape, sliding)
    for cell in ((0, 0), stage.steps.last[:2]):
        matrix = matrix_around(stage, cell, 0)
        assert cell in matrix.output_cells
        assert (matrix.shape == matrix.full_shape) == (shape == (4, 5))
        np.testing.assert_allclose(matrix.values @ matrix.x + 0.5, matrix.z, atol=1e-12)


@pytest.mark.parametrize("sliding", SLIDINGS)
def test_filled_entries_are_counted(sliding):
    matrix = matrix_around(stage_of((4, 5), sliding), (0, 0), 0)
    assert matrix.filled == np.count_nonzero(matrix.values)


def test_each_channel_has_its_share_of_a_sum():
    stage = stage_of((3, 4, 5), Sliding(), depth=3)
    matrix = matrix_around(stage, (0, 0), 2)
    expected = signal.correlate2d(stage.source.array.whole()[2], stage.weights.values[2], "valid")
    np.testing.assert_allclose(matrix.values @ matrix.x, expected.ravel())
    assert not matrix.is_complete(0)
