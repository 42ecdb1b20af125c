"""Finding the split and the class of each image in a folder: from subfolders, from a listing or from file names."""

import re
from pathlib import Path

from convscope_core.data.readers.file_tree import FileTree, survey
from convscope_core.data.readers.labels import ID_HEADING, evident_heading, first_few
from convscope_core.data.readers.listings import Listing, classes_listed, read_listing
from convscope_core.data.readers.raw import RawDataset
from convscope_core.data.readers.split_names import is_split_name, train_and_test
from convscope_core.util.cancellation import checkpoint
from convscope_core.util.errors import ChoiceNeeded, InputError

# Folders that sort files by their kind, as segmentation sets do.
_KIND = re.compile(r"im(?:age|g)s?|masks?|labels?|annotations?", re.IGNORECASE)
_UNSORTED = re.compile(
    r"(?:un(?:labell?ed|sorted|classified|seen)|pred(?:ict(?:ion)?s?)?)(?:[-_ ]?(?:set|data|images))?", re.IGNORECASE
)
_IN_NAME = {
    "prefix": re.compile(r"(.*?[^\W\d_]|.+?(?=[-_. ]))[-_. (]*\d+\)?"),
    "suffix": re.compile(r".*[-_. ]([^-_. ]+)"),
}
# As in cat.0.jpg. Cameras and scanners write IMG_0001, so other names need a word from the user.
_CLASS_AND_NUMBER = re.compile(r"[^\W\d]+\.\d+")
_SOURCE_TITLES = {
    "folders": "all the folders",
    "other-folders": "the other folders",
    "prefix": "the start of each name",
    "suffix": "the end of each name",
}

_Classes = dict[Path, str]
"""The class of each image."""


def list_splits(root: Path, labels: str | None, raw: RawDataset) -> list[_Classes]:
    """Return the class of each image file, for training and then for testing. `labels` says where classes are."""
    tree = survey(root, raw)
    if not tree.splits:
        raise InputError(f"{root} has no images. Put the images of each class in a folder of its own.")
    listings = _listings(tree)
    source, classes = _choose_classes(root, tree, listings, labels)
    used = [] if source == "folders" else [listing for listing in listings if source in listing.columns]
    if used:
        are_tests = all(tree.tables[listing.path] in ("test", "val") for listing in used)
        tables = " and ".join(listing.path.name for listing in used)
        subject = "the test labels" if are_tests else "the labels"
        raw.notes.append(f"{subject} are from {tables} ({source})")
    elif source in _IN_NAME:
        raw.notes.append("the labels are from the file names")
    for listing in used:  # With all images in one folder, train.csv and test.csv make the splits.
        for image, _ in listing.columns[source]:
            tree.splits[image] = tree.splits[image] or tree.tables[listing.path]
    raw.skipped += [f"{path.relative_to(root)} is not an image." for path in tree.others if path not in tree.tables]

    listed: dict[str | None, _Classes] = {}
    known: set[str] = set()
    for split in ("train", None, "test", "val"):
        images = tree.images_of(split)
        own = {image: classes[image] for image in images if image in classes}
        names = set(map(str.casefold, own.values()))
        known = known or names
        if known & names:
            listed[split] = own
        elif images and split:
            raw.notes.append(f"the supplied {split} images are not used, as no training class was found for them")
            continue
        raw.skipped += [f"{image.relative_to(root)} has no class." for image in images if image not in own]
    return train_and_test(listed, raw)


def _listings(tree: FileTree) -> list[Listing]:
    """Read the tables that list the tree's images."""
    listings = []
    for path, split in tree.tables.items():
        checkpoint()
        # Images are often numbered from 1 in every split, so trainLabels.csv must not label the test images.
        splits = (split, None) if split else ("train", None, "val", "test")
        if listing := read_listing(path, [tree.images_of(each) for each in splits]):
            listings.append(listing)
    return listings


def _choose_classes(root: Path, tree: FileTree, listings: list[Listing], wanted: str | None) -> tuple[str, _Classes]:
    """Return where the classes are written, and the class of each image. Ask unless that is evident."""
    training = tree.images_of("train") or tree.images_of(None)
    listed: dict[str, _Classes] = {}
    for listing in listings:
        for heading, cells in listing.columns.items():
            listed.setdefault(heading, {}).update(cells)
    columns = {heading: classes for heading, classes in listed.items() if _sorts(classes, training)}
    table = listings[0].path.name if listings else ""

    folders = set(_names(tree.folders, training))
    if _are_class_folders(folders):
        sources = {"folders": tree.folders} | columns
        agreed = any(_agree(tree.folders, classes) for classes in columns.values())
        evident = "folders" if agreed or not columns else None
        question = f"The folders and {table} sort the images differently." if columns else "The classes are folders."
        if tests := _listed_tests(tree.folders, listed, training):
            sources |= {heading: tree.folders | classes for heading, classes in tests.items()}
            # Sizes and places can pass for numbered classes, unless the training images vouch for the column.
            is_sure = agreed or not all(map(str.isdecimal, folders))
            evident = evident and evident_heading(tests, alone=is_sure)
            question = "The test images are in no class folders. Where are their classes?"
            columns = {heading: classes for heading, classes in columns.items() if heading not in tests}
        if doubtful := _doubtful_classes(folders):
            evident = None
            question = f"The images in {first_few(doubtful)} could be a class, or be unsorted."
            if len(folders) - len(doubtful) > 1:
                others = {image: name for image, name in tree.folders.items() if name not in doubtful}
                sources = {"other-folders": others} | sources
    elif columns:
        sources = columns
        evident = evident_heading([heading for heading in columns if not ID_HEADING.fullmatch(heading)], alone=True)
        question = f"Which column of {table} holds the classes?"
    else:
        sources = _classes_in_names(list(tree.splits), training)
        evident = "prefix" if all(_CLASS_AND_NUMBER.fullmatch(image.stem) for image in training) else None
        question = "The images are not in class folders, but their names may give the classes."

    if not sources:
        raise InputError(
            f"The training images in {root.resolve().name} are not sorted into classes. Give each of two or more "
            "classes a folder of its own, as in train/cat and train/dog, or add a CSV file of file names and labels."
        )
    source = wanted or evident
    if source is None or source not in sources:
        choices = {
            key: f"{_SOURCE_TITLES.get(key, f'“{key}”')}: {first_few(sorted(set(_names(classes, training))))}"
            for key, classes in sources.items()
        }
        raise ChoiceNeeded(question, "labels", choices)
    return source, classes_listed(listings, source) if source in columns else sources[source]


def _listed_tests(folders: _Classes, listed: dict[str, _Classes], training: list[Path]) -> dict[str, _Classes]:
    """Return, for each column that gives them, the class folders in which loose test images belong."""
    known = {image: folders[image] for image in training if image in folders}
    names = set(known.values())
    tests = {}
    for heading, cells in listed.items():
        # A column may have its own words for the classes, or write 7 for the folder 00007.
        folder_of = {cells[image].lstrip("0"): name for image, name in known.items() if image in cells}
        folder_of = folder_of or {name.lstrip("0"): name for name in names}
        loose = {
            image: cells[image].lstrip("0") for image in cells.keys() - training if folders.get(image) not in names
        }
        classes = {image: folder_of[cell] for image, cell in loose.items() if cell in folder_of}
        if _agree(known, cells) and len(set(classes.values())) > 1 and 2 * len(classes) > len(loose):
            tests[heading] = classes
    return tests


def _are_class_folders(names: set[str]) -> bool:
    telling = (
        name for name in names if not (_KIND.fullmatch(name) or _UNSORTED.fullmatch(name) or is_split_name(name))
    )
    return len(names) > 1 and any(telling)


def _doubtful_classes(names: set[str]) -> list[str]:
    """Return the folders that are named as splits or leftovers are. A train is a vehicle, and valid has an opposite."""
    ordinary = {"train", "valid"} if "invalid" in map(str.casefold, names) else {"train"}
    doubtful = (name for name in names if _UNSORTED.fullmatch(name) or is_split_name(name))
    return sorted(name for name in doubtful if name.casefold() not in ordinary)


def _classes_in_names(images: list[Path], training: list[Path]) -> dict[str, _Classes]:
    """Return the classes that the starts of the file names would give, and their ends, where these make groups."""
    sources = {}
    for source, pattern in _IN_NAME.items():
        classes = {image: match[1] for image in images if (match := pattern.fullmatch(image.stem))}
        names = _names(classes, training)
        if 1 < len(set(names)) < len(names) / 2 and len(names) > len(training) / 2:
            sources[source] = classes
    return sources


def _names(classes: _Classes, images: list[Path]) -> list[str]:
    return [classes[image] for image in images if image in classes]


def _sorts(classes: _Classes, images: list[Path]) -> bool:
    """Say whether this puts the images in groups, as neither an id nor a constant does."""
    names = _names(classes, images)
    return 1 < len(set(names)) < len(names)


def _agree(first: _Classes, second: _Classes) -> bool:
    """Say whether both make the same groups, under whatever names."""
    pairs = {(first[image], second[image]) for image in first.keys() & second.keys()}
    return len(pairs) == len({own for own, _ in pairs}) == len({other for _, other in pairs})
