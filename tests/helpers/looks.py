"""Draws every scene at a git revision and in the working tree, and lays those that differ side by side: `make looks`.

This file imports nothing of Convscope, so it works across any renaming.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

GAP, HEADING = 12, 40
MARK = (255, 0, 0)


def git(root, *arguments):
    return subprocess.run(["git", "-C", root, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def checked_out(root, revision, folder):
    """Return a copy of a revision's files. It is kept, since the engine is compiled once for each copy."""
    commit = git(root, "rev-parse", "--verify", f"{revision}^{{commit}}")
    tree = folder / commit[:12]
    if not tree.exists():
        unfinished = emptied(folder / "unfinished")
        git(root, "archive", "--output", unfinished / "files.zip", commit)
        shutil.unpack_archive(unfinished / "files.zip", unfinished / "tree")
        (unfinished / "tree").rename(tree)
        shutil.rmtree(unfinished)
    return tree


def emptied(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def scene_list(tree):
    return next(tree.glob("tests/**/scenes.py"), None)


def start_drawing(tree, script, folder, prefix):
    """Run a scene list on a tree's packages and test helpers, ahead of any that are installed."""
    tools = tomllib.loads((tree / "pyproject.toml").read_text("utf-8"))["tool"]
    packages = tools["hatch"]["build"]["targets"]["wheel"]["packages"]
    paths = [(tree / package).parent for package in packages]
    paths += [tree / helpers for helpers in tools["pytest"]["ini_options"]["pythonpath"]]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    return subprocess.Popen([sys.executable, "-P", script, emptied(folder), prefix], env=environment)


def side_by_side(panels):
    """Lay out pictures of one size in a row, each under its title."""
    width, height = next(iter(panels.values())).size
    sheet = Image.new("RGB", (len(panels) * (width + GAP) - GAP, HEADING + height), "white")
    for place, (title, picture) in enumerate(panels.items()):
        left = place * (width + GAP)
        ImageDraw.Draw(sheet).text((left + 8, 6), title, "black", ImageFont.load_default(24))
        sheet.paste(picture, (left, HEADING))
    return sheet


def comparison(old_file, new_file):
    """Return both pictures beside a map of the pixels that differ, or None if none does."""
    old, new = (Image.open(file).convert("RGB") for file in (old_file, new_file))
    if old == new:
        return None
    both = (0, 0, max(old.width, new.width), max(old.height, new.height))
    old, new = old.crop(both), new.crop(both)
    changed = (np.asarray(old) != np.asarray(new)).any(axis=2)
    marked = 191 + np.asarray(new) // 4
    marked[changed] = MARK
    return side_by_side({"Before": old, "After": new, f"{changed.sum():,} pixels differ": Image.fromarray(marked)})


def compare(before, after, changes):
    """Write a sheet for each picture that differs. Return a verdict on every picture, by name."""
    verdicts = {}
    for name in sorted({path.name for folder in (before, after) for path in folder.glob("*.png")}):
        old, new = before / name, after / name
        if not (old.exists() and new.exists()):
            verdicts[name] = "gone" if old.exists() else "new"
            shutil.copy(old if old.exists() else new, changes)
        elif sheet := comparison(old, new):
            verdicts[name] = "changed"
            sheet.save(changes / name)
        else:
            verdicts[name] = "same"
    return verdicts


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="make looks", description=__doc__.splitlines()[0])
    parser.add_argument("revision", nargs="?", default="HEAD")
    parser.add_argument("--only", default="", metavar="PREFIX", help="draw the scenes whose names start with this")
    options = parser.parse_args(arguments)
    root = Path(git(".", "rev-parse", "--show-toplevel"))
    folder = root / "build" / "looks"
    old_tree = checked_out(root, options.revision, folder / "revisions")
    before, after, changes = folder / "before", folder / "after", emptied(folder / "changes")

    # A revision from before there was a scene list borrows the present one.
    drawings = {
        options.revision: start_drawing(old_tree, scene_list(old_tree) or scene_list(root), before, options.only),
        "the working tree": start_drawing(root, scene_list(root), after, options.only),
    }
    if failed := [name for name, process in drawings.items() if process.wait()]:
        return f"Could not draw {' or '.join(failed)}."
    verdicts = compare(before, after, changes)
    if not verdicts:
        return f"No scene's name starts with “{options.only}”."
    different = {name: verdict for name, verdict in verdicts.items() if verdict != "same"}
    for name, verdict in different.items():
        print(f"{verdict:8}{(changes / name).relative_to(root)}")
    print(f"{len(different)} of {len(verdicts)} pictures differ from {options.revision}.")
    return 1 if different else 0


if __name__ == "__main__":
    sys.exit(main())
