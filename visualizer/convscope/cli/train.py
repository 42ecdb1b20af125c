"""`convscope train`: a whole run, with no window."""

import math
import signal
import statistics
import sys
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from tqdm import tqdm

from convscope_core.data.datasets import BUNDLED, Dataset
from convscope_core.io.atomic import check_not_an_input, check_writable
from convscope_core.nn.preset_names import PRESETS
from convscope_core.training.settings import Settings
from convscope_core.util.cancellation import Cancelled, Token
from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_range
from convscope_core.util.threads import DEFAULT_THREADS

if TYPE_CHECKING:
    from convscope_core.training.run import Run
    from convscope_core.training.setup import NetworkSetup

OUTPUT_SUFFIXES = (".convscope", ".onnx")
LAST_TEST_SECONDS = 0.5
"""How long the test of a run may take after Ctrl-C."""


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    usual = Settings()
    default = "default: %(default)s"
    add("--net", choices=PRESETS, default="mini", help=default)
    add("--data", default="mnist", metavar="NAME|PATH", help=f"{', '.join(BUNDLED)}, or your own ({default})")
    add("--labels", metavar="WHERE", help="where your own data has its labels, if that is in doubt")
    add("--epochs", type=int, default=5, metavar="N", help=default)
    add("--batch-size", type=int, default=usual.batch_size, metavar="N", help=default)
    add("--lr", type=float, default=usual.learning_rate, metavar="X", help=f"Adam's learning rate ({default})")
    add("--seed", type=int, default=usual.seed, metavar="N", help=f"for the first weights and the order ({default})")
    add("--threads", type=int, default=DEFAULT_THREADS, metavar="N", help=f"changes only the speed ({default})")
    add("--json", action="store_true", help="print the results as one JSON object")
    add("-o", dest="output", type=Path, metavar="RUN.convscope|MODEL.onnx", help="save the run, also after Ctrl-C")


def run(arguments: Namespace) -> int:
    check_range("number of epochs", (arguments.epochs,), 1)
    check_range("number of threads", (arguments.threads,), 1)
    settings = Settings(learning_rate=arguments.lr, batch_size=arguments.batch_size, seed=arguments.seed)
    if arguments.output:
        if arguments.output.suffix.lower() not in OUTPUT_SUFFIXES:
            raise InputError(f"Cannot write {arguments.output}: the name must end in {' or '.join(OUTPUT_SUFFIXES)}.")
        check_writable(arguments.output)
        check_not_an_input(arguments.output, _data_files(arguments.data))
    data = _data(arguments.data, arguments.labels, arguments.seed)

    from convscope_core.training.run import Run
    from convscope_core.training.setup import NetworkSetup

    setup = NetworkSetup(data, arguments.net, settings)
    learner = Run(setup)
    # The first step compiles the loops. It is then taken back, so the real run is neither slowed nor changed.
    learner.trainer_at(learner.timeline.head, setup, arguments.threads).step()
    training = Token()
    testing = Token()

    def interrupt(*_: object) -> None:
        training.cancel()
        testing.cancel(after=LAST_TEST_SECONDS)

    usual_handler = signal.signal(signal.SIGINT, interrupt)
    try:
        loss, speed = _train(learner, setup, arguments.epochs, training, testing)
        # A run that was stopped before its first step must not replace an earlier one.
        if arguments.output and (learner.timeline.head.step or not training.cancelled):
            _save(arguments.output, learner, setup)
    finally:
        signal.signal(signal.SIGINT, usual_handler)

    _print_results(arguments, learner, loss, speed)
    if training.cancelled:
        raise KeyboardInterrupt
    return 0


def _print_results(arguments: Namespace, learner: "Run", loss: float, speed: float) -> None:
    count = learner.network.parameter_count
    accuracy = _accuracy(learner)
    if arguments.json:
        report = {
            **{name: getattr(arguments, name) for name in ("net", "data", "epochs", "batch_size", "lr", "seed")},
            "threads": arguments.threads,
            "steps": learner.timeline.head.step,
            "parameters": count,
            "test_accuracy": accuracy,
            "final_loss": loss,
            "images_per_second": speed,
        }
        # msgspec writes a number that is not finite as null, which keeps the JSON valid.
        print(msgspec.json.encode(report).decode())
    else:
        print(f"{arguments.net} on {learner.data.title}: {count:,} parameters")
        tested = "Not tested" if math.isnan(accuracy) else f"Test accuracy {accuracy:.1%}"
        print(f"{tested}, final loss {loss:.4g}, {speed:,.0f} images a second")


def _data_files(name: str) -> list[Path]:
    """List what may be read as data. An earlier run that was saved among the images is not."""
    if name in BUNDLED:
        return []
    return [Path(name), *(path for path in Path(name).rglob("*") if path.suffix.lower() not in OUTPUT_SUFFIXES)]


def _data(name: str, labels: str | None, seed: int) -> str | Dataset:
    if name in BUNDLED:
        return name
    if not Path(name).exists():
        raise InputError(f"--data {name} is neither a file, a folder, nor one of {', '.join(BUNDLED)}.")

    from convscope_core.data.readers.reading import read_dataset

    with (
        tqdm(total=100, bar_format="Reading {percentage:3.0f}%|{bar}|", leave=False, delay=0.5) as bar,
        Token(lambda done: bar.update(int(100 * done) - bar.n)).watching(),
    ):
        loaded = read_dataset(Path(name), labels=labels, seed=seed)
    print(loaded.summary, file=sys.stderr)
    return loaded.dataset


def _accuracy(learner: "Run") -> float:
    """Return the test accuracy at the last step, or NaN if Ctrl-C stopped that test."""
    return dict(learner.timeline.accuracy.points).get(learner.timeline.head.step, math.nan)


def _train(learner: "Run", setup: "NetworkSetup", epochs: int, training: Token, testing: Token) -> tuple[float, float]:
    """Return the last epoch's mean loss, and the images a second of the training steps."""
    from convscope_core.nn.evaluation import accuracy
    from convscope_core.training.progress import train

    timeline = learner.timeline
    data = learner.data
    count = len(data.train_labels)
    batch_size = setup.settings.batch_size
    batch_sizes = [min(batch_size, count - first) for first in range(0, count, batch_size)]
    trainer = learner.trainer_at(timeline.head, setup)
    seconds = 0.0
    loss = math.nan

    def test() -> None:
        with suppress(Cancelled), testing.watching():
            head = timeline.head
            reached = accuracy(learner.network, head.parameters, data.test_images, data.test_labels, trainer.threads)
            timeline.accuracy.put(head.step, reached)

    def goes_on(epoch: int) -> bool:
        return trainer.epochs < epoch

    test()
    with tqdm(total=epochs * count, unit=" images", unit_scale=True) as bar:
        for epoch in range(1, epochs + 1):
            if training.cancelled:
                break
            bar.set_description(f"Epoch {epoch}/{epochs}")
            start = time.perf_counter()
            fault = None
            losses: list[float] = []
            with suppress(Cancelled), training.watching():
                for report in train(trainer, partial(goes_on, epoch)):
                    if report.losses:
                        timeline.extend(report.snapshot, report.losses)
                    losses += report.losses
                    fault = report.fault
                    bar.update(report.snapshot.images_seen - bar.n)
            seconds += time.perf_counter() - start
            if losses:
                loss = statistics.fmean(losses, batch_sizes[: len(losses)])
            test()
            bar.set_postfix(loss=loss, accuracy=_accuracy(learner))
            if fault:
                bar.write(f"{fault} Try a lower --lr.", sys.stderr)
                loss = math.nan
                break
    return loss, timeline.head.images_seen / seconds if seconds else 0.0


def _save(path: Path, learner: "Run", setup: "NetworkSetup") -> None:
    from convscope_core.document.edits import first_document
    from convscope_core.document.project import Project
    from convscope_core.document.views import Views
    from convscope_core.formats.project_file import save_project

    if path.suffix.lower() == ".onnx":
        from convscope_core.formats.model_export import export_model

        export_model(path, learner.model_shown(setup), setup.normalization, learner.class_names(setup))
    else:
        document = msgspec.structs.replace(first_document(), network=setup)
        save_project(path, Project(document, Views("network"), (learner.saved(setup),)))
    print(f"Saved {learner.timeline.head.step:,} steps in {path}.", file=sys.stderr)
