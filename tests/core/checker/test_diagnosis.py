import numpy as np
import pytest
from scipy import signal

import convscope
from convscope import InputError, conv2d, diagnose
from convscope_core.checker.problems import QUANTITIES, Call, problems_for
from convscope_core.document.from_call import project_for

RANDOM = np.random.default_rng(0)
X, KERNEL = RANDOM.normal(size=(7, 8)), RANDOM.normal(size=(3, 3))
RIGHT = signal.correlate2d(X, KERNEL, "valid")


@pytest.mark.parametrize("op", QUANTITIES)
@pytest.mark.parametrize("options", [{}, {"stride": (2, 3), "padding": 1, "dilation": (1, 2)}])
def test_the_reference_without_mistakes_is_the_engine(op, options):
    x = RANDOM.normal(size=(2, 4, 7, 8))
    kernel, options = (3, options) if "pool" in op else (RANDOM.normal(size=(4, 2, 3, 2)), options | {"groups": 2})
    if op in ("conv2d", "conv2d_backward") and "stride" in options:
        options |= {"padding_mode": "reflect", "flip": True}
    output = getattr(convscope, op.removesuffix("_backward"))(x, kernel, **options)
    grad = RANDOM.normal(size=output.shape) if op.endswith("_backward") else None
    for problem in problems_for(Call(op, x, kernel, grad_output=grad, options=options)):
        made = problem.reference.compute(tuple(map(range, problem.reference.shape[2:])))
        np.testing.assert_allclose(made.reshape(problem.expected.shape), problem.expected, atol=1e-9)


@pytest.mark.parametrize("answer", [RIGHT.astype(np.float32), RIGHT.round(4), RIGHT.tolist(), RIGHT[None]])
def test_rounding_is_no_fault(answer):
    found = diagnose(X, KERNEL, answer)
    assert (found.correct, found.first_mismatch, found.causes) == (True, None, ())


def test_a_wrong_shape_points_at_the_first_missing_cell():
    found = diagnose(X, KERNEL, RIGHT[:-1, :-1])
    assert (found.first_mismatch, found.wrong) == ((0, 5), None)
    assert "+ 1 is missing" in str(found)


def changed(index):
    answer = RIGHT.copy()
    answer[index] += RANDOM.uniform(1, 2, answer[index].shape)
    return answer


@pytest.mark.parametrize(
    ("answer", "words"),
    [(RIGHT * 1.7, "factor, 1.7"), (RIGHT + 3, "offset, 3"), (np.roll(RIGHT, 2, 1), "shifted 2 right"),
     (changed((2, 3)), "one cell"), (changed(2), "row 2"), (changed([0, -1]), "border"), (RIGHT * np.nan, "NaN"),
     (RIGHT.ravel(), "reshape"), (RIGHT * 0, "Every cell is 0")],
)  # fmt: skip
def test_patterns(answer, words):
    found = diagnose(X, KERNEL, answer)
    assert not found.causes
    assert words in found.pattern


def test_a_pair_on_a_photo_must_fit_every_cell():
    photo = RANDOM.integers(0, 256, (120, 130, 3), np.uint8)
    answer = np.clip(conv2d(photo, KERNEL, flip=True, layout="hwc"), 0, 255).astype(np.uint8)
    (cause,) = diagnose(photo, KERNEL, answer, layout="hwc").causes
    assert "flipped" in cause
    assert "clipped" in cause
    answer[90, 17, 1] ^= 64
    assert not diagnose(photo, KERNEL, answer, layout="hwc").causes


@pytest.mark.parametrize(
    ("x", "kernel", "answer", "options", "words"),
    [([[1, 2, 3, 4]], [[1, 1, 1]], [[6, 7]], {"stride": 2, "padding": "same"}, "TensorFlow"),
     ([[1, 20]], [[1, -1]], [[237]], {}, "wrap"),
     ([[1, 2, 3]], [[1, 0, 0]], [[1, 1, 2]], {"padding": (0, 1), "padding_mode": "reflect"}, "symmetric"),
     ([[-1, -2]], (1, 2), [[0, -1, 0]], {"op": "max_pool2d", "stride": 1, "padding": (0, 1)}, "padding is zeros"),
     ([[1, 2], [3, 4]], 3, [[2.5]], {"op": "avg_pool2d", "padding": 1}, "real cells only"),
     ([[5, 5]], (1, 2), [[0.5, 0.5]], {"op": "max_pool2d_backward", "grad_output": [[1]]}, "valid choice"),
     ([[1] * 6], [[1, 2, 3]], [[1, 2, 13, 20, 30]],
      {"op": "conv2d_backward", "gradient": "input", "stride": 2, "grad_output": [[1, 10]]}, "no window reaches"),
     ([[1, 10]], [[1, 2]], [[1, 10, 20]], {"op": "conv_transpose2d"}, "overwrites")],
)  # fmt: skip
def test_well_known_confusions(x, kernel, answer, options, words):
    assert words in " ".join(diagnose(x, kernel, answer, **options).causes)


def test_each_wrong_gradient_gets_its_cause():
    dx, dk, db = convscope.conv2d_backward(X, KERNEL, RIGHT)
    found = diagnose(X, KERNEL, (dx, dk.T, db / RIGHT.size), op="conv2d_backward", grad_output=RIGHT)
    assert found.gradient == "kernel"
    assert [cause[:5] for cause in found.causes] == ["∂L/∂K", "∂L/∂B"]


@pytest.mark.parametrize(
    ("options", "words"),
    [({"op": "conv"}, "op must be"), ({"strides": 2}, "no option strides"), ({"gradient": "bias"}, "is for"),
     ({"op": "conv2d_backward"}, "needs grad_output"), ({"op": "conv2d_backward", "grad_output": RIGHT}, "say which"),
     ({"padding": 10**6, "stride": 10**6}, "this much padding")],
)  # fmt: skip
def test_bad_input(options, words):
    with pytest.raises(InputError, match=words):
        diagnose(X, KERNEL, RIGHT, **options)


def test_a_symmetric_answer_with_one_wrong_cell_is_not_called_shifted():
    heart = [[1, 20, 20, 20, 1], [20, 1, 1, 1, 20], [20, 1, 1, 1, 20], [1, 20, 1, 20, 1], [1, 1, 20, 1, 1]]
    answer = [[85, 66, 85], [66, 47, 66], [66, 66, 60]]
    found = diagnose(heart, KERNEL, answer, op="conv2d_backward", gradient="kernel", grad_output=np.ones((3, 3)))
    assert found.pattern == "Only one cell is wrong."


def test_the_weights_behind_an_unknown_mistake_are_solved_for():
    found = diagnose(X, [[1, 2], [3, 4]], signal.correlate2d(X, [[1, 2], [7, 0]], "valid"))
    assert "“1 2; 3 4” were “1 2; 7 0”" in found.pattern


def test_a_transposed_convolution_is_shown_by_its_faulty_filter():
    x, kernel = RANDOM.normal(size=(2, 4, 3, 3)), RANDOM.normal(size=(4, 3, 2, 2))
    answer = convscope.conv_transpose2d(x, kernel)
    answer[1, 2, 0, 0] += 1
    document = project_for(x, kernel, answer=answer, op="conv_transpose2d").document
    np.testing.assert_array_equal(document.bank.weights, kernel[None, :, 2])
    assert document.source.name == "Image 1 of your batch"
