import pytest

from auricle.errors import BadData
from auricle_training.data.read import read_data


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def folder(root, *names):
    return make(root, dict.fromkeys(names, ""))


def test_subfolders_belong_to_their_class_and_the_rest_is_noted(tmp_path):
    folder(tmp_path, "dog/b.wav", "dog/2020/a.MP3", "cat/c.ogg", "CREDITS.txt", "dog/._b.wav")
    (tmp_path / "owl").mkdir()
    data = read_data(tmp_path)
    assert [(c.path.name, c.labels) for c in data.clips] == [
        ("c.ogg", ("cat",)),
        ("a.MP3", ("dog",)),
        ("b.wav", ("dog",)),
    ]
    assert data.notes == (
        "Left out 1 file (not audio): CREDITS.txt.",
        "Left out 1 folder (no audio): owl.",
    )


def test_loose_clips_have_no_labels(tmp_path):
    assert [c.labels for c in read_data(folder(tmp_path, "a.wav", "b.wav")).clips] == [(), ()]


def test_split_folders_give_splits_and_one_spelling_of_a_class(tmp_path):
    data = read_data(folder(tmp_path, "Train/dog/a.wav", "dev/dog/b.wav", "test/Dog/c.wav"))
    assert [c.split for c in data.clips] == ["train", "validation", "test"]
    assert {c.labels for c in data.clips} == {("dog",)}
    assert data.notes == ("Read the label 'Dog' as 'dog'.",)


def test_train_beside_other_classes_is_a_class(tmp_path):
    data = read_data(folder(tmp_path, "bus/a.wav", "train/steam/b.wav"))
    assert [(c.labels, c.split) for c in data.clips] == [(("bus",), None), (("train",), None)]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["dog/a.wav", "stray.wav"], "outside its class folders: stray.wav"),
        (["train/dog/a.wav", "test/dog/b.wav", "extra/c.wav"], "extra beside the split folders"),
        (["notes.md"], "holds no audio"),
    ],
)
def test_an_unclear_folder_is_refused(tmp_path, names, message):
    with pytest.raises(BadData, match=message):
        read_data(folder(tmp_path, *names))


def test_a_read_me_or_transcript_does_not_change_the_layout(tmp_path):
    make(
        tmp_path,
        {"dog/a.wav": "", "dog/a.txt": "0 46797 woof", "cat/b.wav": "", "CREDITS.txt": b"Andr\xe9"},
    )
    assert [c.labels for c in read_data(tmp_path).clips] == [("cat",), ("dog",)]


@pytest.mark.parametrize(
    ("pattern", "groups"), [(r"/(\w+)-", ["bob", "ann"]), (r"^\w+", ["no", "yes"])]
)
def test_a_pattern_groups_by_the_relative_path(tmp_path, pattern, groups):
    data = read_data(folder(tmp_path, "yes/ann-1.wav", "no/bob-1.wav"), pattern)
    assert [c.group for c in data.clips] == groups


@pytest.mark.parametrize(
    ("pattern", "message"), [("ann", "1 path: no/bob.wav"), ("(", "not a column or a regular")]
)
def test_a_pattern_must_match_every_clip(tmp_path, pattern, message):
    with pytest.raises(BadData, match=message):
        read_data(folder(tmp_path, "yes/ann.wav", "no/bob.wav"), pattern)


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("-high", ("background",)),
        ("-high,-low", ("background",)),
        ("nocall", ("background",)),
        ("high,low", ("high", "low")),
        ("low, high", ("high", "low")),
        ("owl,wren", ("owl", "wren")),
        ("low,-high", ("low",)),
        ("Violin, fiddle", ("Violin, fiddle",)),
        ("1,5 kHz", ("1,5 kHz",)),
        ("-5dB", ("-5dB",)),
    ],
)
def test_folders_are_named_as_for_birdnet(tmp_path, name, labels):
    data = read_data(folder(tmp_path, "high/a.wav", f"{name}/b.wav"))
    assert {c.path.stem: c.labels for c in data.clips} == {"a": ("high",), "b": labels}
