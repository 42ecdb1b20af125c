"""Makes the images in docs/ from the running product: `make screenshots`."""

import os
from pathlib import Path

from convscope.cli import main as command
from scenes import draw, private_desktop

IMAGES = Path(__file__).parents[2] / "docs" / "images"
SCENES_SHOWN = {
    "convolve": "convolve-padded",
    "volume": "volume-3",
    "backprop": "backprop-turned",
    "check": "check-wrong",
    "network": "network-filter",
    "signals": "signals-sliding",
}


def main():
    with private_desktop():
        for image, scene in SCENES_SHOWN.items():
            draw(scene, IMAGES / f"{image}.png")
        flags = ["--step", "6", "--size", "960x600", "--seconds", "7"]
        return command(["export", "lesson:sliding", *flags, "-o", str(IMAGES / "sliding.gif")])


if __name__ == "__main__":
    os._exit(main())
