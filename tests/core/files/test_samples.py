"""Documents saved by released versions must open whole in every later one. Never write these files again."""

from pathlib import Path

import numpy as np

from convscope_core.files.projects import open_project
from convscope_core.layers import Activation, Conv, Pool
from convscope_core.trace import forward_trace
from convscope_core.training.run import Run

SAMPLES = Path(__file__).parents[2] / "samples"


def test_format_1():
    project = open_project(SAMPLES / "format-1.convscope")
    document, setup = project.document, project.document.network
    assert forward_trace(document).stages[0].result.field.whole()[0].tolist() == [
        [-21, 0, 21],
        [-22, 0, 22],
        [-21, 0, 21],
    ]
    assert (len(document.bank.weights), document.bank.fractions) == (2, ("1/9",))
    assert (document.activation, document.pool) == (Activation("leaky_relu", 0.1), Pool("avg", ceil_mode=True))
    assert (document.backprop.target.shape, document.homework.answer.tolist()) == ((2, 2, 2), [[1, 2]])
    assert (document.signals.g, document.counts.units, document.learning.seed) == ("triangle", 10, 3)
    assert (project.views.workspace, project.views.convolve.breakpoints.cells) == ("network", ((1, 2),))
    assert [step.title for step in document.lesson.steps] == ["Плоско", "A model"]
    assert document.lesson.steps[1].document.network.model.layers[0] == Conv(2)

    run = Run(setup, project.run)
    assert (run.data.classes, len(setup.fixed), run.timeline.shown.step, run.timeline.head.step) == (
        ("a", "b"),
        1,
        2,
        3,
    )
    trainer = run.trainer_at(run.timeline.shown, setup)
    trainer.step()
    np.testing.assert_allclose(trainer.parameters, run.timeline.head.parameters, atol=1e-6)
