"""Data sets get their own labels, or a question, however they come."""

import numpy as np
import pytest
from PIL import Image

from convscope_core.data.datasets import bundled
from convscope_core.data.readers.reading import read_dataset
from convscope_core.util.errors import ChoiceNeeded, InputError

PIXELS = [f"pixel{number}" for number in range(784)]


def examples(name="fashion", count=120):
    data = bundled(name)
    return data.train_images[:count], data.train_labels[:count]


def save_rows(path, header, before, images, after=(), encoding="utf-8", delimiter=","):
    rows = [
        [*cells[: len(before)], *image.ravel(), *cells[len(before) :]]
        for image, *cells in zip(images, *before, *after, strict=True)
    ]
    path.write_text("".join(delimiter.join(map(str, row)) + "\n" for row in [header] * bool(header) + rows), encoding)
    return path


def labelled(data):
    images, labels = np.concatenate([data.train_images, data.test_images]), [*data.train_labels, *data.test_labels]
    return {image.tobytes(): data.classes[label] for image, label in zip(images, labels, strict=True)}


def expected(images, labels):
    return {image.tobytes(): str(label) for image, label in zip(images, labels, strict=True)}


@pytest.mark.parametrize("name", ["mnist", "fashion"])
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("heading", [None, "Ziffer", "V", "numbers"])
@pytest.mark.parametrize("with_id", [False, True])
def test_the_label_is_found_at_either_end(tmp_path, name, last, heading, with_id):
    images, labels = examples(name)
    header = {
        None: [],
        "Ziffer": [*PIXELS, "Ziffer"] if last else ["Ziffer", *PIXELS],
        "V": [f"V{number}" for number in range(1, 786)],
        "numbers": list(range(785)),
    }[heading]
    before = [range(len(images))] * with_id + [labels] * (not last)
    path = save_rows(tmp_path / "d.csv", header and [""] * with_id + header, before, images, [labels] * last)
    assert labelled(read_dataset(path).dataset) == expected(images, labels)


def test_a_long_file_that_is_sorted_by_class(tmp_path):
    images, labels = examples("mnist", 2400)
    images, labels = images[:, :, ::4, ::4], np.arange(2400) // 1200
    path = save_rows(tmp_path / "d.csv", [], [], images, [labels])
    assert np.bincount(read_dataset(path).dataset.train_labels).min() > 900


@pytest.mark.parametrize(
    ("header", "before"),
    [
        (["id", *PIXELS], range(10)),
        (["Nr", *PIXELS], range(10)),
        ([], range(10)),
        (["label", *PIXELS], [0] * 10),
        (["label", *PIXELS], "?" * 10),
    ],
)
def test_a_test_file_with_no_real_labels_is_not_tested_on(tmp_path, header, before):
    images, labels = examples()
    save_rows(tmp_path / "train.csv", ["label", *PIXELS], [labels], images)
    save_rows(tmp_path / "test.csv", header, [before], 255 - images[:10])
    (tmp_path / "sample_submission.csv").write_text("id,label\n1,0\n")
    loaded = read_dataset(tmp_path)
    assert labelled(loaded.dataset) == expected(images, labels)
    assert "no labels" in loaded.skipped[0]


def test_ids_alone_are_no_data_set(tmp_path):
    with pytest.raises(InputError, match="no labels"):
        read_dataset(save_rows(tmp_path / "d.csv", ["id", *PIXELS], [range(120)], examples()[0]))


def test_two_columns_that_could_be_labels_are_asked_about(tmp_path):
    images, labels = examples()
    path = save_rows(tmp_path / "d.csv", ["writer", *PIXELS, "garment"], [labels % 3], images, [labels])
    with pytest.raises(ChoiceNeeded, match=r"labels='writer' .* or labels='garment'"):
        read_dataset(path)
    assert labelled(read_dataset(path, labels="garment").dataset) == expected(images, labels)


def test_two_ends_that_could_be_labels_are_asked_about(tmp_path):
    random = np.random.default_rng(0)
    images, labels = random.integers(2, size=(200, 1, 6, 6), dtype=np.uint8), random.integers(2, size=200)
    path = save_rows(tmp_path / "d.csv", [], [], images, [labels])
    with pytest.raises(ChoiceNeeded, match="first column or in the last"):
        read_dataset(path)
    assert labelled(read_dataset(path, labels="last").dataset) == expected(images * 255, labels)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_data_set_takes_the_encodings_of_a_matrix(tmp_path, encoding):
    images, labels = examples()
    names = np.array(["Käfer", "Größe 2"])[labels % 2]
    path = save_rows(tmp_path / "d.txt", ["Art", *PIXELS], [names], images, encoding=encoding, delimiter="\t")
    assert labelled(read_dataset(path).dataset) == expected(images, names)


def test_uci_and_openml_files(tmp_path):
    images, labels = examples()
    save_rows(tmp_path / "d.tra", [], [], images[:100], [labels[:100]])
    save_rows(tmp_path / "d.tes", [], [], images[100:], [labels[100:]])
    rows = save_rows(tmp_path / "e.arff", [], [], images, [labels]).read_text()
    declarations = "".join(f"@ATTRIBUTE {name} real\n" for name in [*PIXELS, "class"])
    (tmp_path / "e.arff").write_text(f"% Clothes\n@RELATION e\n{declarations}@DATA\n{rows}")
    for name in ("d.tra", "d.tes", "e.arff"):
        assert labelled(read_dataset(tmp_path / name).dataset) == expected(images, labels)


@pytest.mark.parametrize("names", ["#%@", ["#1", "#2"], ["%50", "#0", "#a", "b"], "?!a"])
@pytest.mark.parametrize("delimiter", [",", " "])
@pytest.mark.parametrize("header", [[], ["label", *PIXELS], ["# label", *PIXELS], ["# 0", *range(1, 785)]])
def test_labels_that_look_like_comments_or_gaps(tmp_path, names, delimiter, header):
    images, names = examples(count=12)[0], (names * 6)[:12]
    if delimiter == " " and names[0] == "#":
        names = [f"{name}x" for name in names]
    path = save_rows(tmp_path / "d.csv", header, [names], images, delimiter=delimiter)
    path.write_text("# 12 28 28 1 255 0\n" + "% A remark, and more\n" * 30 + path.read_text() + "# The end\n")
    assert labelled(read_dataset(path).dataset) == expected(images, names)


def test_a_question_mark_among_numbers_is_no_label(tmp_path):
    with pytest.raises(InputError, match="Line 4 has no label"):
        read_dataset(save_rows(tmp_path / "d.csv", ["label", *PIXELS], ["01?101"], examples(count=6)[0]))


@pytest.mark.parametrize("levels", [2, 3, 17, 256])
@pytest.mark.parametrize("rare", [4, 20, 100])
@pytest.mark.parametrize("end", ["first", "last"])
def test_noisy_pixels_are_never_taken_for_rare_labels(tmp_path, levels, rare, end):
    images = np.random.default_rng(levels).integers(levels, size=(200, 1, 8, 8))
    labels = [0] * (200 - rare) + [1] * rare
    path = save_rows(tmp_path / "d.csv", [], [labels] * (end == "first"), images, [labels] * (end == "last"))
    try:
        loaded = read_dataset(path)
    except ChoiceNeeded:
        assert levels < 17
    else:
        assert f"the labels are the {end} column" in loaded.notes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("limit", range(400, 408))
def test_a_long_file_keeps_its_encoding_wherever_its_sample_ends(tmp_path, monkeypatch, encoding, limit):
    monkeypatch.setattr("convscope_core.io.text.MAX_TEXT_BYTES", limit)
    images, names = examples(count=8)[0], ["é猫😀" * 200, "thé"] * 4
    path = save_rows(tmp_path / "d.csv", [], [names], images, encoding=encoding)
    path.write_text("# Pets\n" + path.read_text(encoding), encoding)
    assert labelled(read_dataset(path).dataset) == expected(images, names)


def test_a_class_may_be_spelled_in_several_ways(tmp_path):
    names = ["Käfer", "Käfer", "KÄFER", "Ka\u0308fer", "A", "A", "a", "a"]
    path = save_rows(tmp_path / "d.csv", ["label", *PIXELS], [names], examples(count=8)[0])
    assert read_dataset(path).dataset.classes == ("A", "a", "Käfer")


def test_pixels_that_were_sorted_by_their_headings(tmp_path):
    images, labels = examples()
    order = np.argsort(PIXELS)
    path = save_rows(tmp_path / "d.csv", ["label", *sorted(PIXELS)], [labels], images.reshape(120, -1)[:, order])
    assert labelled(read_dataset(path).dataset) == expected(images, labels)


IMAGES = np.random.default_rng(0).integers(256, size=(12, 1, 8, 8), dtype=np.uint8)
PETS = ["cat", "dog"] * 6


def save_images(root, pattern, images=IMAGES):
    for number, image in enumerate(images):
        path = root / pattern.format(n=number, pet=PETS[number], half=number // 6)
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[0]).save(path)


def listing(header, row):
    return header + "".join(
        row.format(n=n, pet=pet, cat=1 - n % 2, dog=n % 2, back=11 - n) for n, pet in enumerate(PETS)
    )


@pytest.mark.parametrize(
    "folders",
    [
        ("train", "test"),
        ("train", "val", "test"),
        ("Training set", "test"),
        ("images", "masks"),
        ("train", "evaluation"),
        ("trainA", "testA"),
        ("train", "unlabeled"),
        ("dev", "holdout"),
    ],
)
def test_splits_of_loose_images_are_not_classes(tmp_path, folders):
    for folder in folders:
        save_images(tmp_path, folder + "/{n}.png")
    with pytest.raises(InputError, match="not sorted into classes"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("pattern", "table", "text"),
    [
        ("train/{pet}.{n}.png", None, None),
        ("train/train/{pet}.{n}.png", "sampleSubmission.csv", listing("id,label\n", "{n},{dog}\n")),
        ("train/{n}.png", "trainLabels.csv", listing("id,label\n", "{n},{pet}\n")),
        ("train/{n}.png", "labels.csv", listing(",id,breed\n", "{back},{n},{pet}\n")),
        ("train/{n}.png", "labels.csv", listing("sep=;\nPets;2024\nid;label\n", "{n};{pet}\n")),
        ("train/{n}.png", "train.txt", listing("", "train/{n}.png {pet}\n")),
        ("train/{n}.png", "train/_classes.csv", listing("filename, cat, dog\n", "{n}.png, {cat}, {dog}\n")),
    ],
)
def test_labels_from_names_or_a_listing_never_reach_unlabelled_test_images(tmp_path, pattern, table, text):
    save_images(tmp_path, pattern)
    save_images(tmp_path, "test1/{n}.png", 255 - IMAGES)
    if table:
        (tmp_path / table).write_text(text)
    assert labelled(read_dataset(tmp_path).dataset) == expected(IMAGES, PETS)


@pytest.mark.parametrize("pattern", ["{n}.png", "images/{n}.png"])
def test_listings_named_for_splits_divide_one_folder(tmp_path, pattern):
    save_images(tmp_path, pattern)
    header, *rows = listing("file;class\n", "{n}.png;{pet}\n").splitlines(keepends=True)
    (tmp_path / "train.csv").write_text("".join([header, *rows[:8]]))
    (tmp_path / "test.csv").write_text("".join([header, *rows[8:]]))
    data = read_dataset(tmp_path).dataset
    assert labelled(data) == expected(IMAGES, PETS)
    assert np.array_equal(data.train_images, IMAGES[:8])


@pytest.mark.parametrize(
    ("pattern", "text", "choices"),
    [
        ("{pet}_{n}.png", "", ["prefix"]),
        ("{n}-{pet}.png", "", ["suffix"]),
        ("part{half}/{n}.png", listing("image,dx\n", "{n},{pet}\n"), ["folders", "dx"]),
        ("{n}.png", listing("image,sex,dx\n", "{n},{dog},{pet}\n"), ["sex", "dx"]),
    ],
)
def test_doubtful_classes_are_asked_about(tmp_path, pattern, text, choices):
    save_images(tmp_path, pattern)
    (tmp_path / "metadata.csv").write_text(text)
    with pytest.raises(ChoiceNeeded) as caught:
        read_dataset(tmp_path)
    assert list(caught.value.choices) == choices
    assert labelled(read_dataset(tmp_path, labels=choices[-1]).dataset) == expected(IMAGES, PETS)


@pytest.mark.parametrize("stray", ["test", "Validation", "test_images", "unlabeled"])
def test_a_split_among_the_class_folders_is_asked_about(tmp_path, stray):
    save_images(tmp_path, "{pet}/{n}.png")
    save_images(tmp_path, stray + "/{n}.png", 255 - IMAGES)
    with pytest.raises(ChoiceNeeded, match=f"“{stray}” could be a class"):
        read_dataset(tmp_path)
    loaded = read_dataset(tmp_path, labels="other-folders")
    assert labelled(loaded.dataset) == expected(IMAGES, PETS)
    assert len(loaded.skipped) == len(IMAGES)
    assert stray in read_dataset(tmp_path, labels="folders").dataset.classes


@pytest.mark.parametrize(
    "names", [("car", "train"), ("invalid", "valid"), ("mask", "no_mask"), ("flask", "test_tube", "trainStation")]
)
def test_classes_that_only_sound_like_splits(tmp_path, names):
    for name in names:
        save_images(tmp_path, name + "/{n}.png", IMAGES + len(name))
    assert read_dataset(tmp_path).dataset.classes == names


def test_a_listing_keeps_labels_that_look_like_comments(tmp_path):
    save_images(tmp_path, "{n}.png")
    (tmp_path / "labels.csv").write_text(listing("# Pets\nlabel,file\n", "#{dog},{n}.png\n"))
    assert labelled(read_dataset(tmp_path).dataset) == expected(IMAGES, ["#0", "#1"] * 6)


def test_a_listing_that_agrees_with_the_folders_needs_no_question(tmp_path):
    save_images(tmp_path, "{pet}/{n}.png")
    (tmp_path / "all.csv").write_text(listing("path,width,ClassId\n", "{pet}/{n}.png,8,{dog}\n"))
    assert labelled(read_dataset(tmp_path).dataset) == expected(IMAGES, PETS)


@pytest.mark.parametrize(
    ("folder", "cell", "lists_training"),
    [("{pet}", "{dog}", True), ("{pet}", "{pet}", False), ("0{dog}", "{dog}", False)],
)
def test_a_listing_labels_loose_test_images_beside_class_folders(tmp_path, folder, cell, lists_training):
    names = [folder.format(pet=pet, dog=number % 2) for number, pet in enumerate(PETS)]
    for number, name in enumerate(names):
        save_images(tmp_path, f"Train/{name}/{number}.png", IMAGES[number : number + 1])
    save_images(tmp_path, "Test/{n}.png", 255 - IMAGES)
    header = "Roi.X1,Width,ClassId,Path\n"
    (tmp_path / "Test.csv").write_text(listing(header, "{cat},30," + cell + ",Test/{n}.png\n"))
    if lists_training:
        (tmp_path / "Train.csv").write_text(listing(header, "5,30," + cell + ",Train/{pet}/{n}.png\n"))
    data = read_dataset(tmp_path).dataset
    assert labelled(data) == expected([*IMAGES, *(255 - IMAGES)], names * 2)
    assert len(data.train_images) == len(IMAGES)


def test_unfamiliar_numbers_beside_test_images_are_asked_about(tmp_path):
    save_images(tmp_path, "train/{half}/{n}.png")
    save_images(tmp_path, "test/{n}.png", 255 - IMAGES)
    (tmp_path / "test.csv").write_text(listing("file,left\n", "{n}.png,{dog}\n"))
    with pytest.raises(ChoiceNeeded, match="labels='left'"):
        read_dataset(tmp_path)
    assert len(read_dataset(tmp_path, labels="left").dataset.test_images) == 12
    summary = read_dataset(tmp_path, labels="folders").summary
    assert "the supplied test images are not used" in summary
    assert "a fifth of each class was held out" in summary


@pytest.mark.parametrize(
    "row", ["{emotion},{pixels},{Usage}", '{emotion},{Usage},"{pixels}"', "{pixels};{Usage};{emotion}"]
)
@pytest.mark.parametrize("labels", [None, "emotion"])
def test_all_the_pixels_in_one_cell_with_a_column_of_splits(tmp_path, row, labels):
    uses = ["Training"] * 8 + ["PublicTest", "PrivateTest"] * 2
    lines = [
        row.format(emotion=pet, pixels=" ".join(map(str, image.ravel())), Usage=use)
        for pet, image, use in zip(PETS, IMAGES, uses, strict=True)
    ]
    (tmp_path / "fer.csv").write_text("\n".join([row.replace("{", "").replace("}", ""), *lines]))
    data = read_dataset(tmp_path / "fer.csv", labels=labels).dataset
    assert labelled(data) == expected(IMAGES, PETS)
    assert np.array_equal(data.train_images, IMAGES[:8])
