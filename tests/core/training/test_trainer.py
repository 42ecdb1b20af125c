import numpy as np
import pytest
from msgspec.structs import replace
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from convscope import InputError
from convscope_core.data.datasets import bundled
from convscope_core.nn.architectures import preset_body
from convscope_core.nn.evaluation import outputs
from convscope_core.nn.graph import chain
from convscope_core.nn.network import Network
from convscope_core.ops.linear import Dense
from convscope_core.training.settings import Settings
from convscope_core.training.trainer import Trainer

MINI = Network((1, 28, 28), chain((*preset_body("mini"), Dense(10))))


def trained(threads=1, **settings):
    trainer = Trainer(MINI, bundled("mnist"), Settings(**settings), threads)
    losses = [trainer.step() for _ in range(6)]
    return np.append(trainer.parameters, losses)


@pytest.mark.parametrize("batch_size", [3, 12, 70])
def test_a_run_is_the_same_on_one_thread_and_two(batch_size):
    assert_array_equal(trained(1, batch_size=batch_size), trained(2, batch_size=batch_size))


def test_the_seed_changes_the_run():
    assert not np.allclose(trained(seed=1), trained(seed=2))


def test_a_batch_in_chunks_follows_its_mean_gradient():
    data, batch = bundled("mnist"), np.arange(37)
    trainer = Trainer(MINI, data, Settings("sgd", learning_rate=1))
    scores = outputs(MINI, trainer.parameters, data.train_images[batch])
    probabilities, labels = special.softmax(scores, axis=1), data.train_labels[batch]
    assert trainer.learn_from(batch) == pytest.approx(-np.log(probabilities[batch, labels]).mean(), rel=1e-5)
    assert_allclose(trainer.parameters[-10:], (np.eye(10)[labels] - probabilities).mean(axis=0), atol=1e-6)


def test_each_epoch_shows_every_image_once_in_a_new_order(monkeypatch):
    data, batches = bundled("fashion"), []
    data = replace(data, train_images=data.train_images[:50], train_labels=data.train_labels[:50])
    trainer = Trainer(MINI, data, Settings(batch_size=20))
    learn = trainer.learn_from
    monkeypatch.setattr(trainer, "learn_from", lambda batch: batches.append(batch.tolist()) or learn(batch))
    while trainer.epochs < 2:
        trainer.step()
    assert list(map(len, batches)) == [20, 20, 10] * 2
    first, second = np.concatenate(batches).reshape(2, -1).tolist()
    assert sorted(first) == sorted(second) == list(range(50))
    assert first != second


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"batch_size": 0}, "batch size"),
        ({"learning_rate": np.nan}, "learning rate"),
        ({"weight_decay": -1}, "weight decay"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        Settings(**settings)
