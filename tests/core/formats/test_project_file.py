import random
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from msgspec.structs import replace

from convscope import InputError
from convscope_core.document.project import Project
from convscope_core.formats.project_file import open_project, save_project
from convscope_core.formats.schema import VERSION
from convscope_core.training.run import Run
from convscope_core.util.structs import same
from documents import documents
from networks import project_of, rewrite, small_setup, spoil, train_to


@pytest.fixture(scope="module")
def project():
    setup = small_setup(shift=1).with_fixed(0, 1, np.ones((1, 3, 3)))
    return project_of(setup, 2, selected=(0, 1), off=((0, 2),), picture=setup.dataset.test_images[3])


@pytest.fixture
def saved(project, tmp_path):
    save_project(tmp_path / "run.convscope", project)
    return tmp_path / "run.convscope"


def test_a_run_comes_back_with_its_data_and_its_view(project, saved):
    assert same(open_project(saved), project)


@settings(max_examples=25)
@given(documents())
def test_any_document_comes_back(tmp_path_factory, document):
    path = tmp_path_factory.getbasetemp() / "any.convscope"
    save_project(path, Project(document))
    assert same(open_project(path).document, document)


def test_looking_is_not_work_but_training_is(project):
    rewound = replace(project.run, timeline=replace(project.run.timeline, shown=0))
    elsewhere = replace(project.views, page="signals", network=replace(project.views.network, selected=None))
    assert project.has_same_work(Project(project.document, elsewhere, (rewound,)))
    assert not project.has_same_work(Project(project.document, runs=project.runs)), "The probe is the user's own."
    assert not project.has_same_work(replace(project, runs=()))


def test_a_newer_version_is_refused_plainly(saved, tmp_path):
    rewrite(saved, tmp_path / "new.convscope", lambda root: root.update(version=VERSION + 1, project=7, more=1))
    with pytest.raises(InputError, match=r"new\.convscope was saved by a newer Convscope"):
        open_project(tmp_path / "new.convscope")


def test_another_archive_is_not_a_document(tmp_path):
    zipfile.ZipFile(tmp_path / "other.convscope", "w").close()
    with pytest.raises(InputError, match="not a Convscope document"):
        open_project(tmp_path / "other.convscope")


def timeline_in(project):
    return project["runs"][0]["timeline"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda own: own["document"]["network"].update(data="cifar"), "no data set named"),
        (lambda own: own["document"]["network"]["body"][0].update(layer="lstm"), "Invalid value 'lstm'"),
        (lambda own: own["document"]["network"].update(body=[{"layer": "dropout"}] * 999), "at most"),
        (lambda own: own["document"]["network"]["data"].update(classes=["one"]), "labels outside"),
        (lambda own: own["runs"][0]["setup"]["body"][0].update(filters=8), "parameters"),
        (lambda own: own["runs"][0]["parameter_order"].pop(), "parameters"),
        (lambda own: own["views"]["convolve"].update(unit="league"), "Invalid enum value 'league'"),
        (lambda own: timeline_in(own).update(shown=3), "shows one"),
        (lambda own: timeline_in(own)["snapshots"].pop() and timeline_in(own).update(shown=0), "curves"),
        (lambda own: timeline_in(own)["snapshots"][2].update(step=2**63, images_seen=2**63), "counts"),
    ],
)
def test_a_description_that_contradicts_itself_is_named(saved, tmp_path, change, cause):
    rewrite(saved, tmp_path / "bad.convscope", lambda root: change(root["project"]))
    with pytest.raises(InputError, match=cause):
        open_project(tmp_path / "bad.convscope")


def test_damaged_bytes_are_refused_or_harmless(project, saved):
    whole, chance = saved.read_bytes(), random.Random(0)
    for _ in range(200):
        at = chance.randrange(len(whole))
        saved.write_bytes(whole[:at] + chance.randbytes(2) + whole[at + 2 :] * (chance.random() < 0.8))
        try:
            opened = open_project(saved)
        except InputError:
            continue
        assert same(opened, project)


def test_a_spoilt_description_is_refused_or_trains(saved, tmp_path):
    trained = 0
    for seed in range(250):
        rewrite(saved, tmp_path / "bad.convscope", lambda root, seed=seed: spoil(root, random.Random(seed)))
        try:
            opened = open_project(tmp_path / "bad.convscope")
            run = Run(opened.document.network, opened.run)
            train_to(run, opened.document.network, run.timeline.head.step + 1)
        except InputError:
            continue
        trained += 1
    assert 25 < trained < 225
