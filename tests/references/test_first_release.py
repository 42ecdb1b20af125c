"""What release 0.1.0 promised: its runs resume to the same bits, and the examples in its manual work.

Bits differ between processors, so none are stored. The release's own engine works them out, on this machine.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import examples
from convscope_core.formats.project_file import open_project
from convscope_core.training.run import Run
from looks import checked_out

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "tests" / "samples" / "format-1"
RELEASE = checked_out(ROOT, "e26e26839d4b4cfcaa301db0083baedb4f39b29d", ROOT / "build" / "releases")
STEPS = 12
KEPT_RUNS = ["preset-run", "own-data", "own-layers-frozen-filter", "opened-model-trained-on"]
NEW_RUNS = ["mini", "lenet", "tinyvgg", "every-kind", "small-batch", "deep", "wide-windows"]


@pytest.fixture(scope="module")
def resumed(tmp_path_factory):
    """A folder of documents in format 1, each beside the numbers that the release reaches from it."""
    folder = tmp_path_factory.mktemp("runs")
    for name in KEPT_RUNS:
        shutil.copy(SAMPLES / f"{name}.convscope", folder)
    packages = os.pathsep.join(str(RELEASE / name) for name in ("core", "visualizer", "assets"))
    program = Path(__file__).with_name("resume_in_first_release.py.txt")
    command = [sys.executable, "-P", program, RELEASE, folder, str(STEPS)]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": packages}, check=True)
    return folder


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", KEPT_RUNS + NEW_RUNS)
def test_a_run_resumes_to_the_same_bits(name, threads, resumed):
    project = open_project(resumed / f"{name}.convscope")
    setup = project.document.network
    run = Run(setup, project.run)
    trainer = run.trainer_at(run.timeline.head, setup, threads)
    losses = [trainer.step() for _ in range(STEPS)]
    with np.load(resumed / f"{name}.npz") as expected:
        assert np.isfinite(expected["losses"]).all()
        assert losses == expected["losses"].tolist()
        assert_array_equal(trainer.parameters.view(np.uint32), expected["parameters"].view(np.uint32))
        assert_array_equal(trainer.moments.view(np.uint32), expected["moments"].view(np.uint32))


@pytest.fixture
def readers_folder(tmp_path, monkeypatch, qapp):
    examples.enter_readers_folder(tmp_path, monkeypatch)
    shutil.copy(SAMPLES / "preset-run.convscope", "work.convscope")


def test_all_the_examples_are_found():
    assert (len(examples.commands(RELEASE)), len(examples.programs(RELEASE))) == (12, 5)


@pytest.mark.parametrize("line", examples.commands(RELEASE))
def test_a_command_still_works(line, readers_folder):
    examples.assert_command_works(line)


@pytest.mark.parametrize("code", examples.programs(RELEASE))
def test_a_program_still_works(code, readers_folder, capsys):
    examples.assert_program_works(code, torch, capsys)
