"""The compiled loops. The 5 × 5 example, a photo and a training batch all run through these.

Volumes are laid out (channels, rows, columns, lanes), a lane being one image of a batch, so a row is long and
contiguous however few channels a layer has. Geometry arrives as tables from `ops/geometry.py`; none is worked out here.
"""
