"""Where the bundled photos, data sets, lessons and fonts are. `CREDITS.md` says whose they are."""

from pathlib import Path

FOLDER = Path(__file__).parent
PHOTOS = FOLDER / "photos"
DATASETS = FOLDER / "datasets"
ICON = FOLDER / "icon.svg"
LESSONS = FOLDER / "lessons"
FONTS = FOLDER / "fonts"
IMAGENET_CLASSES = FOLDER / "imagenet-labels.json"
