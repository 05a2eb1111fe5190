import pytest

from auricle.errors import BadData
from auricle_training.data.read import read_data


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


RAVEN = "Selection\tView\tBegin Time (s)\tEnd Time (s)"


def cuts(data):
    return [(c.path.stem, c.start_s, c.end_s, *c.labels) for c in data.clips]


def test_raven_views_are_one_clip_and_the_rest_is_background(tmp_path):
    table = (
        f"{RAVEN}\tVogel\n"
        "1\tWaveform 1\t2\t3.5\towl\n"
        "1\tSpectrogram 1\t2\t3.5\towl\n"
        "2\tWaveform 1\t2.5\t3\twren\n"
    )
    data = read_data(
        make(tmp_path, {"dawn.Table.1.selections.txt": table, "dawn.wav": "", "dusk.wav": ""})
    )
    assert cuts(data) == [
        ("dawn", 0, 2, "background"),
        ("dawn", 2, 3.5, "owl"),
        ("dawn", 2.5, 3, "wren"),
        ("dawn", 3.5, None, "background"),
    ]
    assert "labelled 'background'" in data.notes[0]
    assert data.notes[-1] == "Left out 1 file (audio with no labels): dusk.wav."


def test_raven_over_several_files_uses_the_file_offset(tmp_path):
    table = (
        f"{RAVEN}\tBegin Path\tFile Offset (s)\tSpecies\tSite\n"
        "1\tS\t0\t1\tL:\\x\\a.wav\t0\towl\tn\n"
        "2\tS\t605\t607\tL:\\x\\b.wav\t5\towl\ts\n"
    )
    data = read_data(make(tmp_path, {"all.txt": table, "a.wav": "", "b.wav": ""}), "site")
    assert cuts(data) == [
        ("a", 0, 1, "owl"),
        ("a", 1, None, "background"),
        ("b", 0, 5, "background"),
        ("b", 5, 7, "owl"),
        ("b", 7, None, "background"),
    ]
    assert [c.group for c in data.clips] == ["n", "n", "s", "s", "s"]


def test_selections_with_no_label_column_are_events(tmp_path):
    data = read_data(make(tmp_path, {"a.selections.txt": f"{RAVEN}\n1\tS\t0\t1\n", "a.wav": ""}))
    assert cuts(data) == [("a", 0, 1, "event"), ("a", 1, None, "background")]


@pytest.mark.parametrize(
    "text",
    [
        "0.1\t2.0\tbarn owl\n\\\t100.0\t900.0\n5.0\t5.0\tclick\n8.0\t9.0\t\n",
        "0,1\t2,0\tbarn owl\r\n5,0\t5,0\tclick\r\n8,0\t9,0\r\n",
        "0.1 2.0 barn owl\n5.0 5.0 click\n8.0 9.0\n",
        '"0.1","2.0","barn owl"\n"5.0","5.0","click"\n"8.0","9.0",""\n',
    ],
)
def test_audacity_points_are_widened_and_blank_labels_are_not_background(tmp_path, text):
    data = read_data(make(tmp_path, {"a_labels.txt": text, "a.flac": ""}))
    assert cuts(data) == [
        ("a", 0.1, 2, "barn owl"),
        ("a", 2, 4.5, "background"),
        ("a", 4.5, 5.5, "click"),
        ("a", 5.5, 8, "background"),
        ("a", 9, None, "background"),
    ]
    assert data.notes[1:] == (
        "Left out 1 selection with no label.",
        "Took the 1 s around 1 point label.",
    )


def test_an_empty_label_file_makes_its_recording_background(tmp_path):
    data = read_data(
        make(tmp_path, {"a.txt": "0\t1\towl\n", "a.wav": "", "b.txt": "", "b.wav": ""})
    )
    assert cuts(data)[-1] == ("b", 0, None, "background")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a_2.txt", "0\t1\towl\n", "no recording has its name"),
        ("a.txt", "0\t1\towl\n3\t2\towl\n", "line 2: end '2' is before"),
        ("a.txt", "0\t1\towl\n#REF!\t2\towl\n", "line 2: '#REF!' is not a time"),
        ("a.txt", f"{RAVEN}\tBegin File\n1\tS\t0\t1\ta.wav\n2\tS\t70\t71\tb.wav\n", "File Offset"),
        ("a.txt", f"{RAVEN}\tWho\tWhat\n1\tS\t0\t1\tann\towl\n", "could be in 'Who', 'What'"),
    ],
)
def test_unclear_annotations_are_refused(tmp_path, name, text, message):
    with pytest.raises(BadData, match=message):
        read_data(make(tmp_path, {name: text, "a.wav": "", "b.wav": ""}))


def test_a_table_saved_on_windows_keeps_its_accents(tmp_path):
    table = f"{RAVEN}\tAnnotation\r\n1\tS\t0\t1\tMésange\r\n".encode("cp1252")
    data = read_data(make(tmp_path, {"a.txt": table, "a.wav": ""}))
    assert cuts(data)[0] == ("a", 0, 1, "Mésange")


BIRDNET = f"{RAVEN}\tCommon Name\tBegin Path\tFile Offset (s)\n"
BIRDNET_CSV = "Start (s),End (s),Scientific name,Common name,Confidence,File\n"
RESULTS = {
    "combined": {
        "all.txt": f"{BIRDNET}1\tS\t3\t6\tBarn Owl\ta.wav\t3\n2\tS\t8\t11\tnocall\tb.wav\t0\n",
        "BirdNET_analysis_params.csv": "File splitting duration,Segment length\n600,3\n",
    },
    "csv": {
        "a.BirdNET.results.csv": f"{BIRDNET_CSV}3.0,6.0,Tyto alba,Barn Owl,0.9,/x/a.wav\n",
        "b.BirdNET.results.csv": BIRDNET_CSV,
    },
    "audacity": {
        "a.BirdNET.results.txt": "3.0\t6.0\tBarn Owl\t0.9123\n",
        "b.BirdNET.results.txt": "",
    },
}


@pytest.mark.parametrize("form", RESULTS)
def test_birdnet_results_read_the_same_in_each_form(tmp_path, form):
    data = read_data(make(tmp_path, {"a.wav": "", "b.wav": ""} | RESULTS[form]))
    assert cuts(data) == [
        ("a", 0, 3, "background"),
        ("a", 3, 6, "Barn Owl"),
        ("a", 6, None, "background"),
        ("b", 0, None, "background"),
    ]


def test_a_stretch_marked_background_loses_the_call_inside_it(tmp_path):
    labels = "0\t9\tbackground\n2\t3\towl\n"
    assert cuts(read_data(make(tmp_path, {"a.txt": labels, "a.wav": ""})))[:3] == [
        ("a", 0, 2, "background"),
        ("a", 2, 3, "owl"),
        ("a", 3, 9, "background"),
    ]
