from zipfile import ZipFile

import pytest

from auricle.errors import BadData
from auricle_training.data.clips import Clip
from auricle_training.data.read import read_data


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


CLEAN = (
    "file,label,fold,split,group,start,end\n"
    "audio/a.wav,café,1,train,ann,0.5,90.25\n"
    "audio/b.wav,dog;rain,2,validation,bob,,\n"
)


@pytest.fixture
def root(tmp_path):
    return make(tmp_path, {f"audio/{name}.wav": "" for name in "abc"})


def read(root, text, group_by=None):
    return read_data(make(root, {"clips.csv": text}) / "clips.csv", group_by)


def clean_clips(root):
    return (
        Clip(root / "audio/a.wav", ("café",), 0.5, 90.25, 1, "train", "ann"),
        Clip(root / "audio/b.wav", ("dog", "rain"), 0, None, 2, "validation", "bob"),
    )


FORMS = {
    "clean": CLEAN,
    "csv utf-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "continental": "sep=;\n"
    + CLEAN.replace("dog;rain", "dog|rain").replace(",", ";").replace("0.5;90.25", "0,5;90,25"),
    "title and empty rows": "Field notes,,\n\n" + CLEAN.replace("\n", ",,\n,,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "synonyms": "File Name,Class,FOLD,Subset,Group ID,Onset (s),Offset (s)\n"
    + CLEAN.split("\n", 1)[1],
    "backslashes": CLEAN.replace("/", "\\"),
    "another machine": CLEAN.replace("audio/", "C:\\Users\\me\\audio\\"),
    "bare names": CLEAN.replace("audio/", "").replace(".wav", ""),
    "plain csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "timestamps": CLEAN.replace("start,end", "start_timestamp,stop_timestamp").replace(
        "0.5,90.25", "00:00:00.500,0 days 00:01:30.250000"
    ),
    "time first": CLEAN.replace("start,end", "Time start (s),Time end (s)"),
    "clock": CLEAN.replace("90.25", "1:30.25"),
    "duration": CLEAN.replace(",end", ",duration").replace("90.25", "89.75"),
    "milliseconds": CLEAN.replace("start,end", "start_ms,end_ms").replace("0.5,90.25", "500,90250"),
    "decomposed": CLEAN.replace("é", "e\u0301"),
    "typed keywords": CLEAN.replace("1,train,ann", "fold1,TRAIN,Ann").replace("validation", "val"),
    "list": CLEAN.replace("dog;rain", "\"['dog', 'rain']\""),
    "row per label": CLEAN.replace("dog;rain", "rain") + "audio/b.wav,dog,2,val,bob,,\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_however_it_was_saved(root, form):
    assert read(root, FORMS[form]).clips == clean_clips(root)


def workbook(path, rows, merged):
    """The least that a reader takes for an .xlsx."""

    def cell(place, value):
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
        return f'<c r="{place}"><v>{value}</v></c>'

    grid = "".join(
        f'<row r="{n}">{"".join(map(cell, [f"{c}{n}" for c in "BCD"], row, strict=False))}</row>'
        for n, row in enumerate(rows, 3)
    )
    office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = f'<Relationships><Relationship Id="r1" Type="{office}/%s" Target="%s"/></Relationships>'
    sheets = '<sheets><sheet name="Clips" sheetId="1" r:id="r1"/></sheets>'
    merges = f'<mergeCells><mergeCell ref="{merged}"/></mergeCells>'
    with ZipFile(path, "w") as book:
        book.writestr("_rels/.rels", link % ("officeDocument", "xl/workbook.xml"))
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{office}">{sheets}</workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", link % ("worksheet", "worksheets/sheet1.xml"))
        book.writestr(
            "xl/worksheets/sheet1.xml",
            f"<worksheet><sheetData>{grid}</sheetData>{merges}</worksheet>",
        )


def test_a_workbook_keeps_whole_numbers_and_merged_labels(root):
    workbook(
        root / "clips.xlsx", [["file", "start", "label"], ["a.wav", 1.5, 3], ["b.wav", 0]], "D4:D5"
    )
    make(root, {"~$clips.xlsx": "lock"})
    assert [(c.labels, c.start_s) for c in read_data(root).clips] == [(("3",), 1.5), (("3",), 0)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,label\na.wav,\nb.wav,dog", "line 2: label is missing for 'a.wav'"),
        ("file,label\na.wav,#N/A", "line 2: label '#N/A' is missing"),
        ("file,label\na.wav,dog,rain", "line 2: 'rain' lies beyond"),
        ('file,label\na.wav,"dog\nb.wav,cat', "line 2: a quoted cell"),
        ('file,label\na.wav,"dog, cat"\nb.wav,"dog, owl"', "one label or several"),
        ("file,label,label\na.wav,dog,cat", "more than one column named 'label'"),
        ("file,label,split\na.wav,dog,holdout", "line 2: split 'holdout' names no split"),
        ("file,label,fold\na.wav,dog,1.5", "line 2: fold '1.5' names no fold"),
        ("file,label,split\na.wav,dog,train\na.wav,cat,test", "line 3: a.wav has the split 'test'"),
        ("file,label,group\na.wav,dog,ann\nb.wav,cat,", "line 3: group names no group"),
        ("file;label;start\na.wav;dog;1,250", "line 2: '1,250' could be"),
        ("file,label,start\na.wav,dog,nan", "line 2: 'nan' is not a time"),
        ("file,label,start,end\na.wav,dog,5,2", "line 2: end '2' does not end"),
        ("file,label,start,end\na.wav,dog,,2\nb.wav,dog,1,2", "line 2: start is empty"),
        ("file,label,start_sample\na.wav,dog,800", "'start_sample' is not in seconds"),
        ("a.wav,dog\nb.wav,cat", "no header row"),
        ("file,label,von,bis\na.wav,dog,1,2\na.wav,cat,4,5", "differ in 'von', 'bis'"),
        ("file,label,timestamp\na.wav,dog,0:01\na.wav,cat,0:04", "differ in 'timestamp'"),
        ("file,label,start_timestamp\na.wav,dog,1714557600\na.wav,cat,1714557609", "is a date"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(root, text, message):
    with pytest.raises(BadData, match=message):
        read(root, text)


def test_a_comma_separates_labels_only_if_they_also_stand_alone(root):
    data = read(root, 'file,label\na.wav,dog\nb.wav,"dog, rain"\nc.wav,"Violin, fiddle"')
    assert [c.labels for c in data.clips] == [("dog",), ("dog", "rain"), ("Violin, fiddle",)]
    assert "Read as one label: 'Violin, fiddle'." in data.notes


def test_spellings_of_a_label_are_one_class(root):
    data = read(root, "file,label\na.wav,dog bark\nb.wav,Dog_Bark\nc.wav,dog\u00a0 bark")
    assert {c.labels for c in data.clips} == {("dog bark",)}
    assert "Read the label 'Dog_Bark' as 'dog bark'." in data.notes


def test_all_missing_files_are_listed_together(root):
    with pytest.raises(BadData, match=r"(?s)2 audio files.*line 2: 'x.wav'.*line 4: 'cat/b.wav'"):
        read(root, "file,label\nx.wav,dog\na.wav,dog\ncat/b.wav,cat")


def test_a_name_that_fits_two_files_is_refused(root):
    with pytest.raises(BadData, match=r"could be audio/a.wav, more/a.wav"):
        read(make(root, {"more/a.wav": ""}), "file,label\na.wav,dog")


def test_unlisted_audio_and_unused_columns_are_noted(root):
    assert read(root, "file,label,site\naudio/a.wav,dog,x\naudio/b.wav,cat,y").notes == (
        "Took labels from the column 'label'. Did not use 'site'.",
        "Left out 1 file (audio with no labels): audio/c.wav.",
    )


def test_group_by_prefers_a_column(root):
    data = read(root, "file,label,Speaker ID\na.wav,dog,ann\nb.wav,cat,bob", "speaker_id")
    assert [c.group for c in data.clips] == ["ann", "bob"]


def test_tables_are_joined_only_if_named_for_splits(root):
    make(root, {"train.csv": "file,label\na.wav,dog", "test.tsv": "file\tlabel\nb.wav\tdog"})
    assert [c.split for c in read_data(root).clips] == ["train", "test"]
    with pytest.raises(BadData, match="More than one table"):
        read_data(make(root, {"old.csv": "file,label\nc.wav,dog"}))


def test_a_table_with_no_usable_header_is_not_passed_over(root):
    with pytest.raises(BadData, match=r"clips.csv has no header row"):
        read_data(make(root, {"clips.csv": "Datei,Klasse\na.wav,Hund"}))


def test_a_date_beside_a_whole_file_is_not_a_time_in_it(root):
    [clip] = read(root, "file,label,start_timestamp\na.wav,dog,2024-05-01 10:00:00").clips
    assert (clip.start_s, clip.end_s) == (0, None)


@pytest.mark.parametrize("label", ["½", "5°C", "طائر", "スズメ"])
def test_a_short_table_in_utf8_is_never_taken_for_another_encoding(root, label):
    assert read(root, f"file,label\na.wav,{label}").clips[0].labels == (label,)


def test_numbers_that_are_not_times_leave_a_repeated_file_one_clip(root):
    data = read(root, "file,label,votes,rating\na.wav,dog,3,2\na.wav,cat,1,5")
    assert [c.labels for c in data.clips] == [("cat", "dog")]
