from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import pytest

from auricle.errors import BadData
from auricle_training.data.layouts.frames import FrameReader
from auricle_training.data.read import read_data
from tests.makers import tone, wav

FRAME = pandas.DataFrame(
    {
        "file": ["a.wav", "a.wav", "b.wav"],
        "start": [0.1, 1.125, np.nan],
        "end": [0.5, 2, np.nan],
        "label": ["dog", "owl", "owl"],
        "fold": [1, 1, 2],
    }
)


@pytest.fixture
def read(tmp_path):
    for name in "a.wav", "b.wav":
        (tmp_path / name).write_bytes(wav(tone(440)))
    (scratch := tmp_path / "scratch").mkdir()

    def read(frame, rate=None, **flags):
        return read_data(FrameReader(frame, scratch, rate).table(tmp_path), **flags).clips

    return read


FORMS = {
    "plain": lambda x: x,
    "nullable": lambda x: x.convert_dtypes(),
    "objects": lambda x: x.astype(object),
    "narrow": lambda x: x.astype({"start": "float32", "fold": float, "label": "category"}),
    "paths": lambda x: x.assign(file=x.file.map(Path)),
    "lists": lambda x: x.assign(label=[["dog"], ("owl",), np.array(["owl"])]),
    "durations": lambda x: x.assign(
        start=pandas.to_timedelta(x.start, "s"), end=pandas.to_timedelta(x.end, "s")
    ),
    "named index": lambda x: x.set_index(["file", "start", "end"]),
    "index of paths": lambda x: x.set_index("file").rename_axis(None),
    "shuffled": lambda x: x.iloc[::-1].set_axis([7, 7, 7]),
    "empty row": lambda x: x.reindex(range(4)),
    "one-hot": lambda x: pandas.get_dummies(x, columns=["label"], prefix="", prefix_sep=""),
    "features": lambda x: x.assign(embedding=list(np.ones((3, 768)))),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_frame_is_read_as_its_csv_is(read, tmp_path, form):
    FRAME.to_csv(tmp_path / "clips.csv", index=False)
    clips = read(FORMS[form](FRAME))
    assert clips == read_data(tmp_path / "clips.csv").clips
    assert [(x.start_s, x.end_s) for x in clips] == [(0.1, 0.5), (1.125, 2), (0, None)]


def test_the_flags_for_tables_apply(read):
    frame = pandas.DataFrame({"id": ["a", "b"], "bird": [1, 2], "site": ["x", "y"]})
    clips = read(frame, file_pattern="{id}.wav", label_column="bird", group_by="site")
    assert [(x.path.name, x.labels, x.group) for x in clips] == [
        ("a.wav", ("1",), "x"),
        ("b.wav", ("2",), "y"),
    ]


def test_audio_in_the_frame_is_written_once_at_its_rate(read):
    first, second = tone(440, 3), {"array": tone(880).tolist(), "sampling_rate": 8000, "path": "x"}
    clips = read(FRAME.assign(audio=[first, first, second]), rate=22_050)
    assert [replace(x, path=x.path.name) for x in clips] == [
        replace(x, path=name, group=x.path.name)
        for x, name in zip(read(FRAME), ["row-0"] * 2 + ["row-2"], strict=True)
    ]
    rates = [int.from_bytes(x.path.read_bytes()[24:28], "little") for x in clips]
    assert rates == [22_050, 22_050, 8000]

    file = wav(first)
    (clip,) = read(pandas.DataFrame({"audio": [{"bytes": file, "path": "x"}], "label": ["dog"]}))
    assert clip.path.read_bytes() == file


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (FRAME.assign(label=["dog", None, "owl"]), r"the DataFrame, \.iloc\[1\]: label is missing"),
        (FRAME.assign(file=["a.wav", "a.wav", "c.wav"]), r"\.iloc\[2\]: 'c.wav'"),
        (FRAME.assign(audio=[tone(440)] * 3), r"\.iloc\[0\]: An array does not say its sample"),
        (FRAME.rename(columns={"label": "bird"}), "Try --label-column bird"),
        (FRAME.iloc[:0], "Add a row for each clip"),
        (pandas.DataFrame(), "names both a file column and a label column"),
        (pandas.DataFrame({"Selection": [1], "Begin Time (s)": [0]}), "Add a column `file`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_row(read, frame, cause):
    with pytest.raises(BadData, match=cause):
        read(frame)


CALLS = pandas.DataFrame(
    {"Selection": [1, 2], "Begin Time (s)": [0.5, 2], "End Time (s)": [1, 2.5], "Species": "owl"}
)


@pytest.mark.parametrize("copy", [np.copy, wav], ids=["arrays", "bytes"])
def test_rows_with_copies_of_a_recording_do_not_make_each_others_calls_background(read, copy):
    clips = read(CALLS.assign(audio=[copy(tone(440, 3)) for _ in range(2)]), rate=16_000)
    assert [x.labels for x in clips] == [("background",), ("owl",)] * 2 + [("background",)]
    assert len({x.path for x in clips}) == 1


CUTS = pandas.DataFrame(
    {
        "file": ["site1.wav", "site1.wav", "site2.wav"],
        "audio": [tone(440), tone(550), tone(660)],
        "label": ["dog", "owl", "owl"],
    }
)


def test_arrays_that_were_cut_from_one_file_stay_in_one_group(read):
    assert [x.group for x in read(CUTS, rate=16_000)] == ["site1.wav", "site1.wav", "site2.wav"]
    assert [x.group for x in read(CUTS.assign(group=[1, 2, 3]), rate=16_000)] == ["1", "2", "3"]
    assert not any(x.group for x in read(CUTS.assign(file=["a", "b", None]), rate=16_000))


@pytest.mark.parametrize("flag", ["group_by", "label_from"])
def test_an_expression_is_refused_where_the_audio_has_no_path(read, flag):
    with pytest.raises(BadData, match="holds its audio"):
        read(CUTS, rate=16_000, **{flag: r"(\d+)"})


def test_other_columns_of_samples_are_not_written_out(tmp_path):
    frame = FRAME.assign(pcm=[np.zeros(999, np.int16)] * 3, data=[bytes(999)] * 3)
    table = FrameReader(frame, tmp_path, None).table(tmp_path)
    assert max(len(cell) for row in table.rows for cell in row.cells) < 20
