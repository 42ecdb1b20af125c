"""Where the bundled photos, data sets and fonts are. `CREDITS.md` says whose they are."""

from pathlib import Path

FOLDER = Path(__file__).parent
PHOTOS = FOLDER / "photos"
DATASETS = FOLDER / "datasets"
FONTS = FOLDER / "fonts"
