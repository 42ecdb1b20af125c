"""Right answers pass in any precision, and wrong ones fail on any data."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, signal

from convscope import conv2d, diagnose
from convscope_core.checker.diagnosis import Comparison
from convscope_core.checker.problems import Call, problems_for
from convscope_core.document.document import Homework
from convscope_core.document.homework import homework_trace, with_answer
from convscope_core.ops.pool import Pool
from documents import document_of

RANDOM = np.random.default_rng(0)
BITS, NORMAL = RANDOM.integers(0, 2, (12, 13)), RANDOM.normal(size=(12, 13))
INPUTS = {
    "normal": NORMAL,
    "offset": 1e5 + BITS,
    "offset fractions": 1e5 + NORMAL,
    "tiny": 1e-9 * NORMAL,
    "huge": 1e20 * NORMAL,
    "no data": np.where(np.eye(12, 13, 12), -3e37, NORMAL),
    "pixels": RANDOM.integers(0, 256, (12, 13)).astype(float),
}
KERNELS = {
    "sobel": np.array([[1.0, 0, -1], [2, 0, -2], [1, 0, -1]]),
    "counting": np.arange(1.0, 10).reshape(3, 3),
    "normal": RANDOM.normal(size=(3, 3)),
    "blur": np.array([[4, 2, 1], [2, 1, 0], [1, 0, 0]]) / 11,
}
each_input = pytest.mark.parametrize("x", INPUTS.values(), ids=INPUTS)
each_kernel = pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)


def by_loop(x, kernel, dtype=np.float64):
    windows, weights = sliding_window_view(x.astype(dtype), kernel.shape), kernel.astype(dtype)
    return sum(windows[..., i, j] * weights[i, j] for i, j in np.ndindex(kernel.shape))


@each_input
@each_kernel
def test_right_answers_pass(x, kernel):
    narrow = by_loop(x, kernel, np.float32)
    answers = {
        "float64": by_loop(x, kernel),
        "float32": narrow,
        "float32, widened": narrow.astype(float),
        "float32, through text": narrow.astype(str).astype(float),
        "stored in float32": by_loop(x, kernel).astype(np.float32),
        "float32 weights": by_loop(x, kernel.astype(np.float32)),
    }
    assert [name for name, answer in answers.items() if not diagnose(x, kernel, answer).correct] == []
    assert diagnose(x.astype(np.float32), kernel, narrow).correct


@each_input
@each_kernel
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_wrong_answers_fail(x, kernel, dtype):
    right = by_loop(x, kernel, dtype)
    answers = {
        "zeros": np.zeros_like(right),
        "constant": np.full_like(right, np.median(right)),
        "flipped": by_loop(x, kernel[::-1, ::-1], dtype),
        "shifted": np.roll(right, 1, axis=0),
    }
    assert [name for name, answer in answers.items() if diagnose(x, kernel, answer).correct] == []


@each_input
def test_the_flip_is_named(x):
    kernel = KERNELS["sobel"]
    assert "flipped" in " ".join(diagnose(x, kernel, by_loop(x, kernel[::-1, ::-1])).causes)


def test_float32_input_that_cannot_resolve_the_signal_is_not_judged():
    x, kernel = np.float32(1e7 + BITS), KERNELS["normal"]
    for answer in (conv2d(x, kernel), by_loop(x, kernel, np.float32)):
        found = diagnose(x, kernel, answer)
        assert (found.correct, found.causes, found.summary) == (False, (), "The answer cannot be judged.")
        assert "float32 rounds away the detail" in str(found)
    assert diagnose(x, kernel, by_loop(x, kernel)).correct
    assert diagnose(x, kernel, -by_loop(x, kernel)).doubt is None


@pytest.mark.parametrize("kernel", ["sobel", "normal"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float32_is_the_cause_where_it_loses_the_signal_of_float64_input(kernel, dtype):
    x = 1e8 + BITS
    (cause,) = diagnose(x, KERNELS[kernel], by_loop(x, KERNELS[kernel], np.float32).astype(dtype)).causes
    assert "computed in float32" in cause


def test_float32_is_not_blamed_for_more_than_it_loses():
    x = 1e6 + BITS
    found = diagnose(x, np.ones((3, 3)) / 9, x[1:-1, 1:-1])
    assert not found.correct
    assert "float32" not in str(found)


@pytest.mark.parametrize("offset", [1e6, 1e7, 1e8, 1e12])
def test_an_offset_hides_no_mistake(offset):
    x, kernel = offset + BITS, KERNELS["sobel"]
    right = by_loop(x, kernel)
    for words, answer in {"flipped": -right, "absolute": abs(right), "ReLU": right.clip(0), "0.5": right / 2}.items():
        assert words in str(diagnose(x, kernel, answer)).split("\n", 1)[1]


def test_zeros_do_not_pass_for_the_slope_of_a_ramp_with_an_offset():
    x = 1e6 + np.tile(np.arange(8) * 0.1, (8, 1))
    assert "wrong in 36 of 36 cells" in diagnose(x, KERNELS["sobel"], np.zeros((6, 6))).summary


RADII = np.hypot(*np.mgrid[-20:21, -20:21])
SHAPES = {"impulse": RADII == 0, "disc": RADII < 8, "blob": np.exp(-(RADII**2) / 8), "flat": np.full((41, 41), 0.7)}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ffts_and_running_sums_may_leave_noise_in_faint_tails(shape, dtype):
    x = SHAPES[shape].astype(dtype)
    for sigma in (0.5, 1, 2):
        kernel = np.exp(-(RADII[16:25, 16:25] ** 2) / 2 / sigma**2).astype(dtype)
        answer = signal.fftconvolve(x, kernel, "valid")
        assert diagnose(x, kernel, answer).correct
        assert not diagnose(x, kernel, answer * 1.001).correct
    assert diagnose(x, np.ones((3, 3)) / 9, ndimage.uniform_filter(x, 3)[1:-1, 1:-1]).correct


def test_a_mistake_that_the_right_answer_fits_as_well_is_no_cause():
    x, kernel = SHAPES["blob"], KERNELS["blur"]
    answer = by_loop(x, kernel)
    answer[0, 0] = -1e-9
    found = diagnose(x, kernel, answer)
    assert (found.first_mismatch, found.causes) == ((0, 0), ())


def test_a_right_answer_takes_no_second_convolution():
    x, kernel = INPUTS["normal"], KERNELS["normal"]
    (problem,) = problems_for(Call("conv2d", x, kernel))
    problem = replace(problem, terms=lambda: pytest.fail("The terms were computed."))
    assert Comparison(problem, by_loop(x, kernel, np.float32)).diagnosis.correct


def test_a_diagnosis_builds_on_the_verdict_without_comparing_again():
    x, kernel = INPUTS["normal"], KERNELS["normal"]
    (problem,) = problems_for(Call("conv2d", x, kernel))
    comparison = Comparison(problem, by_loop(x, kernel[::-1, ::-1]))
    verdict = comparison.verdict
    assert (verdict.correct, verdict.causes) == (False, ())
    assert "flipped" in comparison.diagnosis.causes[0]
    assert comparison.diagnosis.wrong is verdict.wrong


def test_an_offset_beyond_float32():
    x, kernel = 1e10 + BITS, KERNELS["normal"]
    assert diagnose(x, kernel, by_loop(x, kernel)).correct
    assert not diagnose(x, kernel, by_loop(x, kernel[::-1, ::-1])).correct


@pytest.mark.parametrize(
    ("scale", "form"), [(1, ".4f"), (1, ".8f"), (1e-4, ".8f"), (1e-9, ".4e"), (100, "g"), (1e7, ".4e"), (1e4, ".4f")]
)
def test_printed_answers_pass_unless_wrong(scale, form):
    x, kernel, printed = scale * NORMAL, KERNELS["normal"], np.vectorize(lambda value: float(f"{value:{form}}"))
    assert diagnose(x, kernel, printed(by_loop(x, kernel))).correct
    assert not diagnose(x, kernel, printed(1.01 * by_loop(x, kernel))).correct


def test_a_print_in_six_digits_beside_a_no_data_cell():
    x, kernel = INPUTS["no data"], KERNELS["normal"]
    assert diagnose(x, kernel, np.vectorize(lambda value: float(f"{value:g}"))(by_loop(x, kernel))).correct


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_fft_may_leave_noise_where_there_is_nothing(dtype):
    x, kernel = np.pad(INPUTS["pixels"], 8).astype(dtype), KERNELS["normal"].astype(dtype)
    assert diagnose(x, kernel, signal.fftconvolve(x, kernel, "valid"), flip=True).correct


def test_small_cells_are_judged_beside_large_ones():
    x, kernel = np.vstack((1e6 * NORMAL, 1e-3 * NORMAL)), KERNELS["normal"]
    answer = by_loop(x, kernel)
    answer[12:] *= -1
    found = diagnose(x, kernel, answer)
    assert (found.first_mismatch, found.causes) == ((12, 0), ())


def test_a_long_float32_sum_may_drift():
    x, kernel = np.full((64, 64), 201.0), np.full((63, 63), 1 / 63**2)
    assert diagnose(x, kernel, by_loop(x, kernel, np.float32)).correct


@each_input
def test_pooling_and_gradients(x):
    blocks = x[:, :12].reshape(6, 2, 6, 2)
    for op, right in (("max_pool2d", blocks.max(axis=(1, 3))), ("avg_pool2d", blocks.mean(axis=(1, 3)))):
        assert diagnose(x, 2, right.astype(np.float32), op=op).correct
        assert not diagnose(x, 2, blocks.min(axis=(1, 3)), op=op).correct
    upstream = NORMAL[:10, :11] - NORMAL[:10, :11].mean()
    options = {"op": "conv2d_backward", "grad_output": upstream, "gradient": "kernel"}
    assert diagnose(x, KERNELS["sobel"], by_loop(x, upstream, np.float32), **options).correct
    for wrong in (np.zeros((3, 3)), by_loop(x, upstream).T):
        assert not diagnose(x, KERNELS["sobel"], wrong, **options).correct


def test_check_allows_for_the_float32_convolution_before_a_pooling():
    x, kernel = 100 + NORMAL, KERNELS["sobel"]
    document = document_of(x, kernel, pool=Pool(), homework=Homework("pool"))
    blocks = by_loop(x, kernel, np.float32)[:, :10].reshape(5, 2, 5, 2)
    assert homework_trace(with_answer(document, blocks.max(axis=(1, 3)))).diagnosis.correct
    assert not homework_trace(with_answer(document, blocks.max(axis=(1, 3)) + 0.01)).diagnosis.correct


@pytest.mark.parametrize("shape", SHAPES)
def test_check_allows_for_an_fft_before_a_pooling(shape):
    x, kernel = SHAPES[shape].astype(np.float32), KERNELS["sobel"].astype(np.float32)
    document = document_of(x, kernel, pool=Pool(), homework=Homework("pool"))
    blocks = signal.fftconvolve(x, kernel[::-1, ::-1], "valid")[:38, :38].reshape(19, 2, 19, 2)
    assert homework_trace(with_answer(document, blocks.max(axis=(1, 3)))).diagnosis.correct
