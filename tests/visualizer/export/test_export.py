import io
import re
import runpy
import shlex
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from msgspec.structs import replace
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageSequence
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from convscope import conv2d, load_network
from convscope.cli import main
from convscope.export import exporter as exporting
from convscope.export.child import export_in_child
from convscope.export.dialog import Product
from convscope.export.formats import Options
from convscope.export.gif import write_gif
from convscope.export.offscreen import open_renderer
from convscope.export.scenes import chosen_scenes, open_target
from convscope.figures.theme import DARK
from convscope_core.document.edits import first_document
from convscope_core.document.lessons import catalogue
from convscope_core.document.project import Project
from convscope_core.formats.project_file import save_project
from convscope_core.util.cancellation import Cancelled, Token
from networks import project_of, small_setup
from oracles import noise

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(autouse=True)
def folder(qapp, tmp_path, monkeypatch):
    (tmp_path / "out").mkdir()
    monkeypatch.chdir(tmp_path / "out")
    save_project(Path("heart.convscope"), Project(first_document()))


def export(line):
    return main(["export", *shlex.split(line)])


def files():
    return {path.name for path in Path().iterdir()}


def test_lessons_are_listed_name_first(capsys):
    assert main(["lessons"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == list(catalogue())


def test_a_png_has_the_chosen_size_and_theme():
    assert export("heart.convscope -o a.png --size 801x333 --theme dark") == 0
    with Image.open("a.png") as image:
        assert image.size == (801, 333)
        assert "#{:02x}{:02x}{:02x}".format(*image.getpixel((800, 332))) == DARK.page


def test_an_svg_keeps_text_as_text_and_does_not_clip_it_away():
    assert export("heart.convscope -o a.svg") == 0
    root = ElementTree.parse("a.svg").getroot()
    assert {"Input X", "20"} <= {text.text for text in root.iter(f"{SVG}text")}
    clip = next(group.get("clip-path") for group in root.iter(f"{SVG}g") if "Input X" in "".join(group.itertext())
                and group.get("clip-path"))  # fmt: skip
    assert root.find(f".//*[@id='{clip[5:-1]}']/{SVG}path").get("d").startswith("M0,0 ")
    assert len(list(root.iter(f"{SVG}image"))) == 2  # The legends.


def test_a_handout_has_a_page_for_each_step():
    assert export("lesson:edges -o a.pdf") == 0
    pdf = Path("a.pdf").read_bytes()
    assert len(re.findall(rb"/Type /Page\b", pdf)) == len(catalogue()["edges"].step)
    assert b"/FontFile" in pdf


def test_a_gif_moves_and_lasts_as_long_as_asked():
    assert export("heart.convscope -o a.gif --size 480x270 --seconds 2") == 0
    with Image.open("a.gif") as movie:
        durations = [frame.info["duration"] for frame in ImageSequence.Iterator(movie)]
    assert sum(durations) == 2000
    assert len(durations) > 9  # The window glides between the nine cells.


def test_gif_frames_read_back_exactly():
    first = np.random.default_rng(0).integers(0, 6, (20, 30, 3), np.uint8) * 50
    second = first.copy()
    second[5:9, 7:20:3] = (1, 2, 3)
    write_gif(file := io.BytesIO(), [first, second, second, first], (30, 20), 25)
    read = [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(Image.open(file))]
    assert_array_equal(read, [first, second, first])


def test_a_photo_s_steps_fill_an_mp4_of_the_chosen_length():
    av = pytest.importorskip("av")
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (1000, 1000), np.uint8)).save("photo.png")
    assert export("photo.png -o a.mp4 --size 321x181 --seconds 0.4") == 0
    with av.open("a.mp4") as movie:
        frames = [frame.to_ndarray(format="gray") for frame in movie.decode()]
    assert np.shape(frames) == (10, 182, 322)
    assert frames[0].mean() != pytest.approx(frames[-1].mean(), abs=1)


def test_an_untrained_network_is_trained_for_its_movie(monkeypatch):
    monkeypatch.setattr("convscope.export.offscreen.TRAINING_STEPS", 6)
    (scene,) = chosen_scenes(open_target("heart.convscope"), ".gif", None, "network")
    with open_renderer(Options((590, 332))) as renderer:
        renderer.set_scene(scene.trained())
        renderer.pose(0, 2)
        before = renderer.image()
        renderer.pose(1, 2)
        assert renderer.page.training.run.timeline.shown.step >= 6
        assert renderer.image() != before


def test_a_large_input_s_program_reads_it_from_a_file_beside_it():
    np.save("x.npy", x := noise(80, 90))
    assert export("x.npy -o program.py") == 0
    Path("x.npy").unlink()
    assert_allclose(runpy.run_path("program.py")["y"][0], conv2d(x, first_document().bank.kernel[0]), atol=1e-9)


def test_a_stepped_layer_s_program_is_that_layer_s():
    project = project_of(small_setup(), 1, selected=(4, 1))
    save_project(Path("layer.convscope"), replace(project, views=replace(project.views, page="layer")))
    assert export("layer.convscope -o program.py") == 0
    maps = load_network("layer.convscope").feature_maps(small_setup().data.test_images[10] / 255)
    assert_allclose(runpy.run_path("program.py")["y"], maps[4], atol=1e-5)


def test_a_lesson_with_no_worked_example_says_what_it_gave(capsys):
    assert export("lesson:signals -o a.tex") == 0
    assert "Convolve tab" in capsys.readouterr().err
    assert r"\begin{bmatrix}" in Path("a.tex").read_text()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("heart.convscope -o a.bmp", "must end in"),
        ("heart.convscope -o nowhere/a.png", "does not exist"),
        ("missing.convscope -o a.png", "Cannot read"),
        ("lesson:none -o a.png", "no lesson"),
        ("lesson:edges --step 99 -o a.png", "no step 99"),
        ("heart.convscope -o a.png --size big", "such as"),
        ("heart.convscope -o a.png --size 90000x90000", "8,192"),
        ("heart.convscope -o a.gif --seconds nan", "can last"),
        ("heart.convscope -o a.mp4", "PyAV"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(line, words, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    assert export(line) == 2
    assert words in capsys.readouterr().err
    assert files() == {"heart.convscope"}


def test_a_cancelled_child_leaves_the_old_file_alone():
    class CancelledOnceBegun(Token):
        cancelled = property(lambda token: token.progress > 0)

    Path("a.gif").write_text("old")
    with pytest.raises(Cancelled), CancelledOnceBegun().watching():
        export_in_child(Project(first_document()), Path("a.gif"), ["--seconds=100"])
    assert files() == {"heart.convscope", "a.gif"}
    assert Path("a.gif").read_text() == "old"


@pytest.fixture
def exporter(window):
    return window.exporter


def test_the_dialog_exports_what_is_on_screen(window, exporter, monkeypatch):
    monkeypatch.setattr(exporting, "ask_where_to_save", lambda *_: Path("a.tex").absolute())
    window.pages.current.stepper.go_to_cell(1, 2)
    exporter.ask()
    exporter.dialog.choose(Product(".pdf", whole_lesson=True))
    exporter.dialog.save.click()
    assert "no lesson" in exporter.dialog.problem.text()
    exporter.dialog.size_field.setFocus()
    exporter.dialog.choose(Product(".tex"))
    assert exporter.dialog.focusWidget() is exporter.dialog.choice
    exporter.dialog.save.click()
    assert re.search(r"\[1, 2\] = .* = -38\$", Path("a.tex").read_text())
    assert window.toast.text.text() == "Saved a.tex."


def test_the_clipboard_gets_the_figure_and_the_code(window, exporter):
    commands = {command.title: command.run for command in exporter.commands()}
    commands["Copy the figure"]()
    assert QImage(QApplication.clipboard().image()).size() == window.pages.current.figure.size() * 2
    for title, words in (("As LaTeX", r"\documentclass"), ("As NumPy", "np.einsum"), ("As PyTorch", "F.conv2d")):
        commands[title]()
        assert words in QApplication.clipboard().text()
