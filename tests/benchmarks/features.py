"""Every feature once, on a usual input and on one ten times its size, to show where time grows faster than the job."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
from msgspec.structs import replace
from PIL import Image

import convscope
from benchmarks.timing import row, table
from benchmarks.window import Bench, on_a_screen
from convscope_core.document import edits, samples
from convscope_core.explain.breakpoints import Breakpoints
from convscope_core.ops.activation import Activation
from convscope_core.ops.pool import Pool

SIZES = ((300, 420), (950, 1330))


def seconds(act):
    start = time.perf_counter()
    act()
    return time.perf_counter() - start


class Features(Bench):
    def settle(self):
        from convscope.state.jobs import Worker

        self.app.processEvents()
        while any(worker.busy for worker in self.window.findChildren(Worker)):
            time.sleep(0.0005)
            self.app.processEvents()
        self.app.processEvents()

    def in_the_window(self, photo):
        """Yield each feature's name and seconds, from the action until the screen shows it."""
        window, pages, stepper, figure = self.window, self.window.pages, self.stepper, self.convolve.figure
        edit, breakpoints = window.session.edit, self.convolve.breakpoints
        document = photo.with_suffix(".convscope")

        def hover():
            from PySide6.QtTest import QTest

            QTest.mouseMove(
                window.windowHandle(),
                figure.mapTo(window, (figure.figure.layout.source.box.center() * figure.scale).toPoint()),
            )

        def backward(key):
            return lambda: pages.page("backprop").stepper.show_stage(key)

        def save():
            with patch("convscope.pages.file_actions.ask_where_to_save", return_value=document):
                window.file_actions.save(ask=True)

        wrong = convscope.conv2d(convscope.load(photo), edits.first_document().bank.kernel[0], flip=True)
        actions = {
            "open a JPEG": lambda: window.opener.open(photo),
            "edit the padding": lambda: edit(lambda d: edits.with_sliding(d, padding="same")),
            "undo": window.pages.undo,
            "step": lambda: stepper.step(1),
            "hover": hover,
            "zoom to numbers": figure.zoom_to_numbers,
            "step, zoomed in": lambda: stepper.step(1, "row"),
            "zoom out": figure.zoom_to_numbers,
            "jump to the largest": lambda: breakpoints.jump_to_extreme(True),
            "search for a breakpoint that is never met": lambda: (
                stepper.set(breakpoints=Breakpoints(condition="not_finite")),
                breakpoints.resume(True),
            ),
            "a 31 × 31 kernel": lambda: edit(lambda d: edits.resized(d, (31, 31))),
            "undo that": window.pages.undo,
            "add ReLU and pooling": lambda: edit(lambda d: replace(d, activation=Activation(), pool=Pool())),
            "open Backprop": lambda: pages.switch_to("backprop"),
            "step back through pooling": lambda: pages.page("backprop").stepper.step(1),
            "show ∂L/∂K": backward("kernel"),
            "step ∂L/∂K by a cell": lambda: pages.page("backprop").stepper.step(1),
            "step ∂L/∂K by a product": lambda: pages.page("backprop").stepper.step(1, "product"),
            "show ∂L/∂X": backward("scatter"),
            "step ∂L/∂X": lambda: pages.page("backprop").stepper.step(1),
            "open Nudge": lambda: pages.switch_to("nudge"),
            "nudge the next weight": lambda: pages.page("nudge").stepper.step(1),
            "learn a filter": lambda: pages.switch_to("learn"),
            "open the matrix": lambda: pages.switch_to("matrix"),
            "step the matrix": lambda: pages.page("matrix").stepper.step(1),
            "check a flipped answer": lambda: (pages.switch_to("check"), pages.page("check").take_array(wrong)),
            "save": save,
            "open the document": lambda: window.opener.open(document),
        }
        for name, act in actions.items():
            yield f"window: {name}", seconds(lambda act=act: (act(), self.settle()))
        window.file_actions.new()
        self.settle()

    def elsewhere(self, photo):
        x, kernel = convscope.load(photo), np.arange(9.0).reshape(3, 3)
        z = convscope.conv2d(x, kernel)
        calls = {
            "load": lambda: convscope.load(photo),
            "conv2d": lambda: convscope.conv2d(x, kernel),
            "conv2d, stride 2": lambda: convscope.conv2d(x, kernel, stride=2),
            "conv2d_backward": lambda: convscope.conv2d_backward(x, kernel, z),
            "conv_transpose2d, stride 2": lambda: convscope.conv_transpose2d(x, kernel, stride=2),
            "max_pool2d": lambda: convscope.max_pool2d(x, 2),
            "avg_pool2d_backward": lambda: convscope.avg_pool2d_backward(x, 3, z, stride=1),
            "diagnose": lambda: convscope.diagnose(x, kernel, z.clip(0, 255)),
        }
        for name, call in calls.items():
            yield f"API: {name}", min(seconds(call) for _ in range(3))
        for command, suffix in (
            *(("apply", each) for each in (".png", ".csv")),
            *(("export", each) for each in (".png", ".svg", ".pdf", ".tex", ".gif", ".mp4")),
        ):
            flags = ["--kernel", "sobel"] if command == "apply" else ["--seconds", "2"] * (suffix in (".gif", ".mp4"))
            words = [sys.executable, "-m", "convscope", command, photo, *flags, "-o", photo.with_name(f"out{suffix}")]
            yield (
                f"command: {command} to {suffix}",
                seconds(lambda words=words: subprocess.run(words, check=True, capture_output=True)),
            )

    def network_features(self, net):
        page = self.network()
        self.window.pages.switch_to("network")
        training = page.training
        actions = {
            "choose the network": lambda: training.edit(lambda setup: setup.with_body(net)),
            "train an epoch": lambda: (training.set(unit="epoch"), training.step(1)),
            "rewind": lambda: training.scrub(0.5),
            "another probe": lambda: page.probe.gallery.move_probe(1),
            "saliency": lambda: training.set(show="saliency"),
            "a channel's patches": lambda: training.set(show="maps", selected=(3, 1)),
            "switch it off": page.inspector.switch,
        }
        for name, act in actions.items():
            yield f"network: {name}", seconds(lambda act=act: (act(), self.settle()))


def main(words):
    if not on_a_screen("features", words):
        return
    from convscope_core.ops.conv import Conv
    from convscope_core.warm_up import warm_up

    warm_up()
    bench, columns = Features(), []
    with tempfile.TemporaryDirectory() as folder:
        # The first round pays for imports, and is dropped.
        for (height, width), filters in zip((SIZES[0], *SIZES), (7, 8, 28), strict=True):
            photo = Path(folder, f"photo{len(columns)}.jpg")
            Image.fromarray(samples.sample("coffee").values.transpose(1, 2, 0)).resize((width, height)).save(photo)
            net = (
                Conv(filters, padding="same"),
                Activation(),
                Pool(),
                Conv(2 * filters, padding="same"),
                Activation(),
                Pool(),
            )
            times = dict(bench.in_the_window(photo)) | dict(bench.network_features(net))
            columns.append(times | (dict(bench.elsewhere(photo)) if columns else {}))
    table(
        "Milliseconds on a 300 × 420 colour photo or mini, and on ten times as much",
        "Feature",
        "Usual",
        "Ten times",
        "Ratio",
    )
    for name, usual in columns[1].items():
        row(name, f"{1e3 * usual:,.1f}", f"{1e3 * columns[2][name]:,.1f}", f"{columns[2][name] / usual:.1f}")
    os._exit(0)
