"""`convscope train`: a whole run, with no window."""

import time
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

import msgspec
from tqdm import tqdm

from convscope_core.layers import check_range
from convscope_core.training.datasets import BUNDLED, bundled
from convscope_core.training.network import PRESETS, Network, preset_layers
from convscope_core.training.settings import Settings
from convscope_core.workers import DEFAULT_THREADS

if TYPE_CHECKING:
    from convscope_core.training.trainer import Trainer


def add_arguments(parser: ArgumentParser) -> None:
    add, usual, default = parser.add_argument, Settings(), "default: %(default)s"
    add("--net", choices=PRESETS, default="mini", help=default)
    add("--data", choices=tuple(BUNDLED), default="mnist", help=default)
    add("--epochs", type=int, default=5, metavar="N", help=default)
    add("--batch-size", type=int, default=usual.batch_size, metavar="N", help=default)
    add("--lr", type=float, default=usual.learning_rate, metavar="X", help=f"Adam's learning rate ({default})")
    add("--seed", type=int, default=usual.seed, metavar="N", help=f"for the first weights and the order ({default})")
    add("--threads", type=int, default=DEFAULT_THREADS, metavar="N", help=f"changes only the speed ({default})")
    add("--json", action="store_true", help="print the results as one JSON object")


def run(arguments: Namespace) -> int:
    check_range("number of epochs", (arguments.epochs,), 1)
    check_range("number of threads", (arguments.threads,), 1)
    settings = Settings(learning_rate=arguments.lr, batch_size=arguments.batch_size, seed=arguments.seed)
    data = bundled(arguments.data)
    network = Network(data.image_shape, preset_layers(arguments.net, len(data.classes)))

    from convscope_core.training.evaluation import Evaluator
    from convscope_core.training.trainer import Trainer

    # A trainer that is thrown away compiles the loops, so the real run is neither slowed nor changed.
    Trainer(network, data, settings, arguments.threads).step()
    trainer = Trainer(network, data, settings, arguments.threads)
    loss, seconds = _train(trainer, arguments.epochs)
    accuracy = Evaluator(network, arguments.threads).accuracy(trainer.parameters, data.test_images, data.test_labels)
    speed = trainer.images_seen / seconds

    if arguments.json:
        report = {
            **{name: getattr(arguments, name) for name in ("net", "data", "epochs", "batch_size", "lr", "seed")},
            "threads": arguments.threads,
            "parameters": network.parameter_count,
            "test_accuracy": accuracy,
            "final_loss": loss,
            "images_per_second": speed,
        }
        # msgspec writes a loss that is not finite as null, which keeps the JSON valid.
        print(msgspec.json.encode(report).decode())
    else:
        print(f"{arguments.net} on {data.title}: {network.parameter_count:,} parameters")
        print(f"Test accuracy {accuracy:.1%}, final loss {loss:.4g}, {speed:,.0f} images a second")
    return 0


def _train(trainer: "Trainer", epochs: int) -> tuple[float, float]:
    """Return the last epoch's mean loss, and the seconds spent in training steps."""
    count, seconds, loss = len(trainer.data.train_labels), 0.0, 0.0
    with tqdm(total=epochs * count, unit=" images", unit_scale=True) as progress:
        for epoch in range(1, epochs + 1):
            progress.set_description(f"Epoch {epoch}/{epochs}")
            loss = 0.0
            while trainer.epochs < epoch:
                seen, start = trainer.images_seen, time.perf_counter()
                batch_loss = trainer.step()
                seconds += time.perf_counter() - start
                batch = trainer.images_seen - seen
                loss += batch_loss * batch / count
                progress.update(batch)
            progress.set_postfix(loss=loss)
    return loss, seconds
