import re
import shlex

import pytest

from auricle.errors import BadData
from auricle_training.data.read import read_data


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def cuts(data):
    return [(c.path.stem, c.start_s, c.end_s, *c.labels) for c in data.clips]


def folder(root, *names):
    return make(root, dict.fromkeys(names, ""))


def suggested(message):
    """The flags of a message, as a shell would pass them."""
    found = re.findall(r"--(label-from|label-column|file-pattern) ('[^']*'|\w+)", message)
    return {flag.replace("-", "_"): shlex.split(value)[0] for flag, value in found}


def test_labels_come_from_the_path_and_splits_from_its_folders(tmp_path):
    folder(tmp_path, "train/DRONE_1.wav", "train/may/Drone_2.wav", "test/JET_1.wav")
    data = read_data(tmp_path, label_from=r"/(\w+)_")
    assert [(c.labels, c.split) for c in data.clips] == [
        (("JET",), "test"),
        (("Drone",), "train"),
        (("Drone",), "train"),
    ]


def test_a_name_labels_the_events_of_its_recording(tmp_path):
    make(tmp_path, {"owl_1.wav": "", "owl_1.txt": "0\t1\n"})
    assert cuts(read_data(tmp_path, label_from="^[a-z]+")) == [
        ("owl_1", 0, 1, "owl"),
        ("owl_1", 1, None, "background"),
    ]


def test_names_label_a_table_that_has_no_labels(tmp_path):
    make(tmp_path, {"owl_1.wav": "", "list.csv": "file,fold\nowl_1.wav,3"})
    [clip] = read_data(tmp_path / "list.csv", label_from="^[a-z]+").clips
    assert (clip.labels, clip.fold) == (("owl",), 3)


@pytest.mark.parametrize(
    "name",
    ["{x}_{n}.wav", "{x} ({n}).mp3", "audio/{x}{n}.wav", "2024-{n}_{x}_a.wav", "{n}-{x}.wav"],
)
def test_the_hint_for_a_flat_folder_works(tmp_path, name):
    folder(tmp_path, *(name.format(x=x, n=n) for n, x in enumerate(["dog", "dog", "owl", "owl"])))
    data = read_data(tmp_path, **suggested(read_data(tmp_path).hint))
    assert sorted(c.labels for c in data.clips) == [("dog",), ("dog",), ("owl",), ("owl",)]


BIRDS = "File ID,recordist,english_name\n12,ann,Rook\n120.0,bob,Rook\n7,ann,Jay\n"


@pytest.mark.parametrize("given", [".", "birds.csv"])
@pytest.mark.parametrize("name", ["songs/xc{}.ogg", "songs/7-{:05d}.ogg"])
@pytest.mark.parametrize("flags", [{}, {"label_column": "English name"}, {"label_column": "bird"}])
def test_the_flags_that_a_refusal_suggests_work(tmp_path, given, name, flags):
    make(folder(tmp_path, *map(name.format, (12, 120, 7))), {"birds.csv": BIRDS})
    with pytest.raises(BadData) as refusal:
        read_data(tmp_path / given, **flags)
    data = read_data(tmp_path / given, **suggested(str(refusal.value)))
    assert {c.path: c.labels for c in data.clips} == {
        tmp_path / name.format(12): ("Rook",),
        tmp_path / name.format(120): ("Rook",),
        tmp_path / name.format(7): ("Jay",),
    }


def test_ids_in_a_file_column_get_a_pattern(tmp_path):
    make(folder(tmp_path, "xc1.ogg", "xc2.ogg"), {"t.csv": "recording,label\n1,owl\n2,jay"})
    with pytest.raises(BadData, match=r"--file-pattern 'xc\{recording\}.ogg'"):
        read_data(tmp_path)


def test_the_chosen_column_wins_over_the_usual_one(tmp_path):
    make(tmp_path, {"a.wav": "", "t.csv": "file,label,mood\na.wav,dog,calm"})
    assert read_data(tmp_path, label_column="mood").clips[0].labels == ("calm",)


def test_a_column_of_a_raven_table_can_be_chosen(tmp_path):
    table = "Selection\tBegin Time (s)\tEnd Time (s)\tWho\tWhat\n1\t0\t1\tann\towl\n"
    make(tmp_path, {"a.wav": "", "a.txt": table, "sites.csv": "site,height\nfarm,3"})
    assert cuts(read_data(tmp_path, label_column="what"))[0] == ("a", 0, 1, "owl")
    make(tmp_path, {"b.wav": "", "b.txt": table.replace("What", "Bird")})
    with pytest.raises(BadData, match=r"b\.txt has no column 'what'"):
        read_data(tmp_path, label_column="what")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"label_from": "^(dog)_"}, "finds no label in 1 path: owl_1.wav"),
        ({"label_from": "("}, "is not a regular expression"),
        ({"label_from": "a", "label_column": "b"}, "both give the labels"),
        ({"label_column": "bird"}, "has no column 'bird'. Its columns are id, label"),
        ({"file_pattern": "{name}.wav"}, "has no column 'name'"),
        ({"file_pattern": "*.wav"}, "names no column"),
        ({"file_pattern": "{id.wav"}, "cannot be read"),
        ({"file_pattern": "{id}.wav"}, "line 3: id is empty"),
    ],
)
def test_a_flag_that_does_not_fit_is_refused(tmp_path, flags, message):
    make(folder(tmp_path, "dog_1.wav", "owl_1.wav"), {"t.csv": "id,label\ndog_1,dog\n,owl"})
    with pytest.raises(BadData, match=message):
        read_data(tmp_path, **flags)


def test_a_flag_for_tables_is_not_ignored_in_a_folder(tmp_path):
    with pytest.raises(BadData, match="holds no table"):
        read_data(folder(tmp_path, "dog/a.wav", "owl/b.wav"), label_column="bird")
