"""The sample document has every kind of field. However it is spoilt, it is refused or it paints."""

import random
from contextlib import suppress
from pathlib import Path
from typing import get_args

import pytest

from convscope import InputError
from convscope_core.document.page_keys import PageKey
from convscope_core.formats.project_file import open_project
from networks import rewrite, spoil

SAMPLE = Path(__file__).parents[2] / "samples" / "format-1.convscope"


@pytest.mark.parametrize("scene", [None, 0, 1], ids=["the document", "a lesson's step", "a model"])
def test_a_spoilt_scene_is_refused_or_paints(window, tmp_path, scene):
    generator, opened = random.Random(0), []

    def change(root):
        steps = root["project"]["document"].pop("lesson")["steps"]
        if scene is not None:
            root["project"] = {key: steps[scene][key] for key in ("document", "views", "run")}
        spoil(root, generator)

    for _ in range(40):
        rewrite(SAMPLE, tmp_path / "bad.convscope", change)
        with suppress(InputError):
            opened.append(open_project(tmp_path / "bad.convscope"))
    assert 0 < len(opened) < 40
    for project, key in zip(opened, get_args(PageKey), strict=False):
        window.pages.open(project)
        window.pages.switch_to(key)
        assert not window.grab().isNull()
