"""What is saved does not depend on the engine's names, its presets, or the order of its parameters."""

import dataclasses
import math
from pathlib import Path

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from convscope_core.document.edits import first_document
from convscope_core.document.project import Project
from convscope_core.document.views import StepperView, Views
from convscope_core.explain.breakpoints import Breakpoints
from convscope_core.formats import conversion, schema
from convscope_core.formats.project_file import open_project, save_project
from convscope_core.nn.architectures import preset_body
from convscope_core.nn.preset_names import PRESETS
from convscope_core.ops.conv import Conv
from convscope_core.ops.op import Op
from convscope_core.training.setup import NetworkSetup
from convscope_core.util.structs import same
from every_op import all_ops
from networks import project_of, rewrite, small_setup

SAMPLE = Path(__file__).parents[2] / "samples" / "format-1.convscope"


def reopened(project, folder):
    save_project(folder / "saved.convscope", project)
    return open_project(folder / "saved.convscope")


def structs_within(kind):
    found, waiting = set(), [msgspec.inspect.type_info(kind)]
    while waiting:
        match info := waiting.pop():
            case msgspec.inspect.StructType() if info.cls not in found:
                found.add(info.cls)
                waiting += [field.type for field in info.fields]
            case msgspec.inspect.UnionType():
                waiting += info.types
            case msgspec.inspect.VarTupleType():
                waiting.append(info.item_type)
    return found


def test_every_type_and_field_of_a_project_has_a_place_in_the_schema():
    assert structs_within(Project) | set(all_ops()) == set(conversion.RECORDS)
    assert structs_within(schema.Project) == set(conversion.RECORDS.values())
    for kind, record in conversion.RECORDS.items():
        own = (
            {field.name for field in dataclasses.fields(kind)} if issubclass(kind, Op) else set(kind.__struct_fields__)
        )
        saved = set(record.__struct_fields__) - {"preset", "parameter_order"}
        assert (own - {"nodes"} | {"layers", "inputs"} if "nodes" in own else own) == saved, kind


@pytest.mark.parametrize("threshold", [math.inf, -math.inf, math.nan, np.float32("inf"), 1e-320])
def test_any_threshold_comes_back(threshold, tmp_path):
    views = Views(convolve=StepperView(breakpoints=Breakpoints((), "above", threshold)))
    np.testing.assert_equal(
        reopened(Project(first_document(), views), tmp_path).views.convolve.breakpoints.threshold, threshold
    )


def test_text_that_looks_like_a_number_or_is_broken_stays_text(tmp_path):
    setup = replace(small_setup(), class_names=("inf", "null", "half \udc80"))
    opened = reopened(Project(replace(first_document(), network=setup)), tmp_path)
    assert opened.document.network.class_names == ("inf", "null", "half ?")


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_that_has_changed_since_keeps_the_layers_that_were_saved(preset, tmp_path, monkeypatch):
    project = Project(replace(first_document(), network=NetworkSetup(body=preset)))
    assert reopened(project, tmp_path).document.network.body == preset
    monkeypatch.setattr(conversion, "preset_body", lambda name: (Conv(5),))
    assert open_project(tmp_path / "saved.convscope").document.network.body == preset_body(preset)


@pytest.mark.parametrize("preset", PRESETS)
def test_format_1_named_the_presets_that_there_are(preset, tmp_path):
    def choose(root):
        root["project"]["run"] = None
        root["project"]["document"]["network"] = {"body": preset}

    rewrite(SAMPLE, tmp_path / "old.convscope", choose)
    assert open_project(tmp_path / "old.convscope").document.network.body == preset


def test_parameters_are_found_by_name(tmp_path):
    project = project_of(small_setup((Conv(2),)), 1)
    record = conversion.to_record(project)
    (run,) = record.runs
    assert run.parameter_order == ("0.weight", "0.bias", "1.weight", "1.bias")
    # The dense layer's three biases are moved to the front.
    snapshots = tuple(
        replace(each, parameters=np.roll(each.parameters, 3), moments=np.roll(each.moments, 3, axis=1))
        for each in run.timeline.snapshots
    )
    order = ("1.bias", "0.weight", "0.bias", "1.weight")
    moved = replace(run, parameter_order=order, timeline=replace(run.timeline, snapshots=snapshots))
    assert same(conversion.from_record(replace(record, runs=(moved,))), project)


def test_runs_on_the_same_data_share_it_and_runs_on_a_copy_stay_apart(tmp_path):
    setup = small_setup(())
    setups = (replace(setup, attempt=1), small_setup(()), setup)
    runs = tuple(project_of(each, steps).run for steps, each in enumerate(setups, 1))
    opened = reopened(Project(replace(first_document(), network=setup), runs=runs), tmp_path)
    assert [run.setup.data is opened.document.network.data for run in opened.runs] == [True, False, True]
    assert opened.run.timeline.head.step == 3
