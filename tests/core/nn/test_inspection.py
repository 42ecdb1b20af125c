import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from convscope import InputError
from convscope_core.document.edits import first_document
from convscope_core.document.from_network import can_step, filter_on_photo, layer_excerpt
from convscope_core.nn.evaluation import Evaluator
from convscope_core.nn.inspection import assess, exciting_patches, look_inside, switched_off
from convscope_core.nn.network import Network
from convscope_core.ops.op import Activation, Conv, Dense, Pool
from documents import stage_of
from networks import EVERY_KIND, small_data, small_setup

SMOOTH = (Conv(3), Activation("tanh"), Pool("avg"), Conv(4, (2, 2)), Activation("tanh"))


def looked_at(body, channels=1, target=1):
    setup = small_setup(body, channels)
    network = setup.network()
    parameters = np.random.default_rng(1).normal(0, 0.4, network.parameter_count).astype(np.float32)
    return look_inside(Evaluator(network), parameters, setup.dataset.test_images[0], target, backward=True)


@pytest.mark.parametrize(
    "layers",
    [
        (Conv(1, padding="same"), Activation(), Pool("avg"), Conv(1)),
        (Conv(1, (2, 3), stride=(3, 1), padding="full"), Conv(1, dilation=(1, 2))),
        (Conv(1, padding="same", padding_mode="circular"), Pool("avg", (3, 3), ceil_mode=True)),
        (Pool("avg", (3, 3)), Dense(1)),
    ],
)
def test_a_receptive_field_is_the_pixels_that_move_the_cell(layers):
    network = Network((1, 11, 10), layers)
    parameters = np.zeros(network.parameter_count, np.float32)
    for weights, _ in network.split(parameters).values():
        weights[...] = 1
    impulses = (255 * np.eye(110, dtype=np.uint8)).reshape(110, 1, 11, 10)
    moved = Evaluator(network).outputs(parameters, impulses).reshape(11, 10, *network.shapes[-1][1:]) > 0
    for row, column in np.ndindex(network.shapes[-1][1:]):
        expected = np.zeros((11, 10), bool)
        expected[np.ix_(*network.receptive_field(len(layers) - 1, row, column))] = True
        assert_array_equal(moved[..., row, column], expected)


def test_saliency_and_gradients_match_finite_differences():
    inspection = looked_at(SMOOTH, channels=3)
    evaluator, x = Evaluator(inspection.network), inspection.maps[0]
    slopes = np.zeros((3, *x.shape))
    for at in np.ndindex(x.shape):
        nudge = np.zeros_like(x)
        nudge[at] = 0.01
        above, below = (evaluator.feature_maps(inspection.parameters, x + by)[-1].ravel() for by in (nudge, -nudge))
        slopes[(slice(None), *at)] = (above - below) / 0.02
    assert_allclose(inspection.saliency, np.abs(slopes[1]).max(axis=0), atol=1e-3)
    assert_allclose(inspection.gradients[0], np.tensordot(inspection.probabilities - [0, 1, 0], slopes, 1), atol=1e-3)


def test_under_a_dense_layer_grad_cam_weighs_each_map_by_its_mean_weight():
    first = looked_at(SMOOTH, target=0)
    # Negated weights would give the other half of the sum, so this choice is sure to leave something above zero.
    parameters = first.parameters.copy()
    first.network.split(parameters)[5][0][0] *= 1 if first.grad_cam.any() else -1
    inspection = look_inside(Evaluator(first.network), parameters, first.image, 0, backward=True)
    maps = inspection.maps[-2]
    weights = inspection.network.split(inspection.parameters)[5][0][0].reshape(maps.shape)
    expected = np.maximum(np.tensordot(weights.mean(axis=(1, 2)), maps, 1), 0)
    assert expected.any()
    assert_allclose(inspection.grad_cam, expected, atol=1e-6)


def test_contributions_and_the_bias_add_up_to_the_score():
    inspection = looked_at(SMOOTH)
    bias = inspection.network.split(inspection.parameters)[5][1][2]
    assert inspection.contributions(5, 2).sum() + bias == pytest.approx(inspection.maps[-1][2, 0, 0], abs=1e-5)


def test_a_channel_is_dead_only_if_no_image_wakes_it():
    network, images = Network((1, 4, 4), (Conv(3, (1, 1)), Activation())), np.zeros((40, 1, 4, 4), np.uint8)
    parameters = np.float32([1, -1, 0, -0.5, 0, 1])
    assert Evaluator(network).dead_channels(parameters, images)[1].tolist() == [True, True, False]
    images[-1, 0, 3, 3] = 255
    assert Evaluator(network).dead_channels(parameters, images)[1].tolist() == [False, True, False]


def test_switching_off_zeroes_one_map_and_leaves_the_weights_alone():
    inspection = looked_at(SMOOTH)
    parameters = switched_off(inspection.network, inspection.parameters, [(0, 1)])
    maps = look_inside(Evaluator(inspection.network), parameters, inspection.image, None, False).maps[1]
    assert_array_equal(maps, inspection.maps[1] * np.reshape([1, 0, 1], (3, 1, 1)))
    assert inspection.parameters.all()


def test_the_confusion_matrix_counts_the_images_that_it_lists():
    inspection, data = looked_at(SMOOTH), small_data()
    assessment = assess(Evaluator(inspection.network), inspection.parameters, data)
    for true, predicted in np.ndindex(3, 3):
        images = assessment.images_in(true, predicted)
        assert assessment.confusion()[true, predicted] == len(images)
        assert (data.test_labels[images] == true).all()
    assert assessment.accuracy == np.trace(assessment.confusion()) / 20


def test_each_patch_gives_its_value_and_the_largest_come_first():
    inspection, data = looked_at((Conv(2, padding="full"),), channels=3), small_data(3)
    weights, bias = inspection.network.split(inspection.parameters)[0]
    patches = exciting_patches(inspection.network, inspection.parameters, data, 0, 1)
    values = [(patch.pixels / 255 * weights[1]).sum() + bias[1] for patch in patches]
    assert_allclose([patch.value for patch in patches], values, rtol=1e-5)
    peaks = Evaluator(inspection.network.up_to(0)).outputs(inspection.parameters, data.test_images, 1).max(axis=1)
    assert_allclose(values, np.sort(peaks)[::-1][:8], rtol=1e-5)


@pytest.mark.parametrize("channels", [1, 3])
def test_an_excerpt_gives_the_networks_own_numbers(channels):
    inspection = looked_at(EVERY_KIND, channels)
    steppable = [index for index in range(len(EVERY_KIND)) if can_step(inspection.network, index)]
    assert steppable == [0, 1, 2, 4, 5, 6, 7]
    for index in steppable:
        for channel, expected in enumerate(inspection.maps[index + 1]):
            document, view = layer_excerpt(first_document(), inspection, index, channel, 0, 0)
            values = stage_of(document, view.stage).result.array.whole()
            assert_allclose(values[view.channel or 0], expected, atol=1e-6)


def test_only_a_filter_that_reads_pixels_goes_on_a_photo():
    inspection = looked_at(EVERY_KIND, channels=3)
    document = filter_on_photo(first_document(), inspection, 0, 2)
    assert (document.source.is_image, document.channels) == (True, 3)
    assert_array_equal(document.bank.kernel, inspection.network.split(inspection.parameters)[0][0][2])
    with pytest.raises(InputError, match="feature maps"):
        filter_on_photo(first_document(), inspection, 4, 0)
