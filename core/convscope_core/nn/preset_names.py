"""The names of the networks in `architectures.py`. A command's help lists them without loading the engine."""

PRESETS = ("mini", "lenet", "tinyvgg")
