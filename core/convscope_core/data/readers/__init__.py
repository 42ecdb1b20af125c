"""Reading the labelled images that people bring to train on.

`reading` chooses a reader (`folders`, `archives`, `idx` or `rows`), and turns its `RawDataset` into a `Dataset`.
"""
