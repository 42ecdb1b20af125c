import gzip
import struct

import numpy as np
import pytest
from PIL import Image

from convscope_core.data.datasets import bundled
from convscope_core.data.readers.reading import read_dataset
from convscope_core.util.cancellation import Cancelled, Token
from convscope_core.util.errors import InputError

GRAY = np.random.default_rng(0).integers(256, size=(20, 6, 6), dtype=np.uint8)
LABELS = np.arange(20) % 2


def save_images(folder, count, size=(8, 8), suffix="png", colour=False):
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(list(folder.name.encode()))
    for number in range(count):
        pixels = random.integers(256, size=(*size, 3) if colour else size, dtype=np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.{suffix}")


def csv_text(delimiter=",", images=GRAY):
    return "".join(delimiter.join(map(str, [y, *x.ravel()])) + "\n" for x, y in zip(images, LABELS, strict=True))


def test_an_untidy_folder(tmp_path):
    save_images(tmp_path / "pets/cat", 5, (200, 300), "jpg", colour=True)
    save_images(tmp_path / "pets/dog/more", 5, (90, 70))
    save_images(tmp_path / "__MACOSX/pets", 1)
    for name in ("broken.png", "notes.txt", ".DS_Store"):
        (tmp_path / "pets/cat" / name).write_text("x")
    loaded = read_dataset(tmp_path)
    assert (loaded.dataset.classes, loaded.dataset.image_shape) == (("cat", "dog"), (3, 64, 64))
    assert loaded.dataset.test_labels.tolist() == [0, 1]
    assert len(loaded.skipped) == 2
    assert "broken.png is damaged" in loaded.summary


@pytest.mark.parametrize(("train", "test"), [("train", "test"), ("Training", "Valid"), ("seg_train/x", "seg_test/x")])
def test_split_folders_with_a_class_missing_from_test(tmp_path, train, test):
    for folder in (f"{train}/a", f"{train}/b", f"{test}/B"):
        save_images(tmp_path / folder, 3, (8, 12))
    data = read_dataset(tmp_path).dataset
    assert (data.train_images.shape, data.test_labels.tolist()) == ((6, 1, 8, 12), [1, 1, 1])


def test_a_class_may_be_called_train(tmp_path):
    for name in ("car", "train"):
        save_images(tmp_path / name, 3)
    assert read_dataset(tmp_path).dataset.classes == ("car", "train")


@pytest.mark.parametrize("images", [GRAY, GRAY[..., None] / 255, GRAY[:, None] * 1.0, GRAY.reshape(20, -1) / 70 - 2])
@pytest.mark.parametrize("labels", [LABELS[:, None] + 9.0, np.eye(2)[LABELS], np.array(["a", "b"])[LABELS]])
def test_npz_layouts(tmp_path, images, labels):
    np.savez(tmp_path / "d.npz", X_train=images, y_train=labels, test_images=images[:4], testY=labels[:4])
    data = read_dataset(tmp_path / "d.npz").dataset
    assert np.array_equal(data.train_images[:, 0], GRAY)
    assert np.array_equal(data.train_labels, LABELS)
    assert len(data.test_labels) == 4


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 2, 3, 1)])
def test_flat_colour_rows_in_either_order(tmp_path, axes):
    images = bundled("shapes").test_images[:20]
    for name in ("s.csv", "s_test.csv"):
        (tmp_path / name).write_text(csv_text(images=images.transpose(axes)))
    assert np.array_equal(read_dataset(tmp_path / "s.csv").dataset.train_images, images)


def test_held_out_images_follow_the_seed_and_have_no_copy_in_training(tmp_path):
    np.savez(tmp_path / "d.npz", x=np.tile(GRAY, (3, 1, 1)), y=np.tile(LABELS, 3))
    first, again, other = (read_dataset(tmp_path / "d.npz", seed=seed).dataset for seed in (0, 0, 1))
    assert not {x.tobytes() for x in first.train_images} & {x.tobytes() for x in first.test_images}
    assert first.test_labels.tolist() == [0, 1] * 6
    assert np.array_equal(first.test_images, again.test_images)
    assert not np.array_equal(first.test_images, other.test_images)


@pytest.mark.parametrize(("name", "pack"), [("{}-{}-idx{}-ubyte.gz", gzip.compress), ("{}-{}.idx{}-ubyte", bytes)])
def test_idx_from_any_file_or_the_folder(tmp_path, name, pack):
    for split, count in (("train", 20), ("t10k", 4)):
        for kind, values in (("images", GRAY[:count]), ("labels", LABELS[:count].astype(np.uint8))):
            header = struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape)
            (tmp_path / name.format(split, kind, values.ndim)).write_bytes(pack(header + values.tobytes()))
    for path in (tmp_path, *tmp_path.iterdir()):
        data = read_dataset(path).dataset
        assert np.array_equal(data.train_images[:, 0], GRAY)
        assert len(data.test_labels) == 4


def test_the_limit_is_refused_from_the_header(tmp_path):
    for name in ("train-images-idx3-ubyte", "train-labels-idx1-ubyte"):
        (tmp_path / name).write_bytes(struct.pack(">HBB3I", 0, 8, 3, 10**7, 28, 28))
    with pytest.raises(InputError, match="limit is 4 GB"):
        read_dataset(tmp_path)


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("header", [[], ["label", *(f"p{n}" for n in range(36))], list(map(str, range(37)))])
def test_csv_beside_an_unlabelled_test_file(tmp_path, delimiter, header):
    (tmp_path / "train.csv").write_text(delimiter.join(header) + "\n" + csv_text(delimiter), "utf-8-sig")
    (tmp_path / "test.csv").write_text(",".join("0" * 36))
    loaded = read_dataset(tmp_path / "train.csv")
    assert (len(loaded.dataset.train_labels), loaded.dataset.classes) == (16, ("0", "1"))
    assert "no labels" in loaded.skipped[0]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("#N/A" + ",0" * 36, "Line 21 has no label"),
        ("1,2,3", "Line 21 has 2 pixels"),
        ("1,x" + ",0" * 35, "Line 21, column 2: “x”"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    (tmp_path / "d.csv").write_text(csv_text() + row)
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path / "d.csv")


@pytest.mark.parametrize("name", ["d.csv", "d.npz", "folder"])
def test_cancelling_passes_through(tmp_path, name):
    (tmp_path / "d.csv").write_text(csv_text())
    np.savez(tmp_path / "d.npz", x=GRAY, y=LABELS)
    save_images(tmp_path / "folder/a", 2)
    save_images(tmp_path / "folder/b", 2)

    token = Token(on_progress=lambda done: token.cancel())
    with token.watching(), pytest.raises(Cancelled):
        read_dataset(tmp_path / name)
