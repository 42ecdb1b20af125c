import json
import signal

import numpy as np
import pytest
from msgspec.structs import asdict, replace

from convscope.cli import main
from convscope_core.data.datasets import bundled
from convscope_core.formats.project_file import open_project
from convscope_core.nn import evaluation
from convscope_core.nn.architectures import preset_body
from convscope_core.nn.evaluation import outputs
from convscope_core.nn.graph import chain
from convscope_core.nn.network import Network
from convscope_core.ops.linear import Dense
from convscope_core.training.settings import Settings
from convscope_core.training.trainer import Trainer
from networks import small_data


@pytest.fixture
def few_images(monkeypatch):
    data = bundled("fashion")
    data = replace(data, **{name: value[:50] for name, value in asdict(data).items() if isinstance(value, np.ndarray)})
    monkeypatch.setattr("convscope_core.training.setup.bundled", {"fashion": data}.get)
    return data


def report(capsys, flags):
    assert main(["train", "--json", *flags.split()]) == 0
    out, err = capsys.readouterr()
    assert "Epoch 1/" in err
    return json.loads(out)


def test_mini_learns_the_digits(capsys):
    result = report(capsys, "--net mini --data mnist --epochs 5")
    assert result["parameters"] == 9098
    assert 0.965 <= result["test_accuracy"] <= 1
    assert result["final_loss"] < 0.2
    assert result["images_per_second"] > 0


@pytest.mark.parametrize("net", ["lenet", "tinyvgg"])
def test_the_run_is_the_trainers_own(net, few_images, capsys):
    result = report(capsys, f"--net {net} --data fashion --epochs 2 --batch-size 20 --lr 0.01 --seed 7 --threads 1")
    trainer = Trainer(
        Network((1, 28, 28), chain((*preset_body(net), Dense(10)))), few_images, Settings("adam", 0.01, 20, seed=7)
    )
    losses = [trainer.step() for _ in range(6)]
    assert result["final_loss"] == pytest.approx(np.average(losses[3:], weights=[20, 20, 10]))
    scores = outputs(trainer.network, trainer.parameters, few_images.test_images)
    assert result["test_accuracy"] == np.mean(scores.argmax(axis=1) == few_images.test_labels)


def test_a_diverged_run_is_still_valid_json(few_images, capsys):
    assert report(capsys, "--data fashion --lr 1e30")["final_loss"] is None


def test_without_json_the_result_is_in_words(few_images, capsys):
    assert main(["train", "--data", "fashion", "--epochs", "1"]) == 0
    assert capsys.readouterr().out.startswith("mini on Fashion-MNIST: 9,098 parameters\nTest accuracy ")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--net resnet", "tinyvgg"),
        ("--data cifar", "fashion"),
        ("--epochs 0", "epochs"),
        ("--epochs many", "--epochs"),
        ("--batch-size 0", "batch size"),
        ("--lr -1e-3", "learning rate"),
        ("--seed -1", "seed"),
        ("--threads 0", "threads"),
    ],
)
def test_bad_input_is_one_line_that_names_the_cause(flags, cause, capsys):
    assert main(["train", *flags.split()]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err


def test_own_data_is_trained_on_and_saved_inside_the_document(tmp_path, capsys):
    data, output = small_data(3), tmp_path / "run.convscope"
    np.savez(
        tmp_path / "own.npz",
        x_train=data.train_images, y_train=data.train_labels, x_test=data.test_images, y_test=data.test_labels,
    )  # fmt: skip
    result = report(capsys, f"--data {tmp_path / 'own.npz'} --epochs 2 --batch-size 20 -o {output}")
    project = open_project(output)
    assert project.views.page == "network"
    assert set(map(bytes, project.document.network.dataset.test_images)) == set(map(bytes, data.test_images))
    assert project.run.timeline.accuracy[-1].tolist() == [6, result["test_accuracy"]]


def test_ctrl_c_keeps_what_was_learned(few_images, tmp_path, monkeypatch):
    step, output, handler = Trainer.step, tmp_path / "run.convscope", signal.getsignal(signal.SIGINT)

    def interrupted_step(trainer):
        if trainer.steps == 6:
            signal.raise_signal(signal.SIGINT)
        return step(trainer)

    monkeypatch.setattr(Trainer, "step", interrupted_step)
    assert main(["train", "--data", "fashion", "--batch-size", "10", "-o", str(output)]) == 130
    assert open_project(output).run.timeline.head.step == 6
    assert signal.getsignal(signal.SIGINT) is handler


@pytest.mark.parametrize(("name", "cause"), [("run.zip", "must end in"), ("absent/run.convscope", "does not exist")])
def test_a_bad_output_is_refused_before_training(name, cause, tmp_path, capsys):
    assert main(["train", "-o", str(tmp_path / name)]) == 2
    error = capsys.readouterr().err
    assert cause in error
    assert "Epoch" not in error


def test_doubtful_labels_are_chosen_with_an_option(tmp_path, capsys):
    data = bundled("mnist")
    labels = data.train_labels[:40]
    rows = np.column_stack([labels % 2, labels % 3, data.train_images[:40].reshape(40, -1)])
    header = ",".join(["parity", "rest", *(f"p{number}" for number in range(784))])
    np.savetxt(tmp_path / "d.csv", rows, "%d", ",", header=header, comments="")
    line = ["train", "--epochs", "1", "--data", str(tmp_path / "d.csv")]
    assert main(line) == 2
    assert "Use --labels parity (column 1) or --labels rest (column 2)." in capsys.readouterr().err
    assert main([*line, "--labels", "rest"]) == 0
    assert "in 3 classes" in capsys.readouterr().err


def test_ctrl_c_in_a_slow_test_keeps_the_run_and_claims_no_accuracy(few_images, tmp_path, monkeypatch, capsys):
    accuracy, tests = evaluation.accuracy, []

    def interrupted_accuracy(*arguments):
        tests.append(arguments)
        if len(tests) == 2:
            signal.raise_signal(signal.SIGINT)
        return accuracy(*arguments)

    monkeypatch.setattr(evaluation, "accuracy", interrupted_accuracy)
    monkeypatch.setattr("convscope.cli.train.LAST_TEST_SECONDS", 0)
    assert main(["train", "--data", "fashion", "--batch-size", "10", "--json", "-o", str(tmp_path / "a.onnx")]) == 130
    result = json.loads(capsys.readouterr().out)
    assert (result["steps"], result["test_accuracy"], (tmp_path / "a.onnx").exists()) == (5, None, True)


def test_ctrl_c_before_the_first_step_keeps_an_earlier_file(few_images, tmp_path, monkeypatch):
    monkeypatch.setattr(evaluation, "accuracy", lambda *_: signal.raise_signal(signal.SIGINT) or 0.0)
    (output := tmp_path / "run.convscope").write_text("earlier")
    assert main(["train", "--data", "fashion", "-o", str(output)]) == 130
    assert output.read_text() == "earlier"
