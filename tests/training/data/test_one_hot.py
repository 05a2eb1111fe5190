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


@pytest.fixture
def root(tmp_path):
    return make(tmp_path, {"site1/a.wav": "", "site2/b.wav": ""})


def read(root, text, **flags):
    return read_data(make(root, {"labels.csv": text}), **flags)


@pytest.mark.parametrize(
    ("yes", "no"),
    [("1", "0"), ("1.0", "0.0"), ("True", "False"), ("WAHR", "FALSCH"), ("x", ""), ("1", "")],
)
def test_each_column_is_a_label_and_a_row_of_none_is_background(root, yes, no):
    table = (
        ",file,start_time,end_time,wren,owl,crow,verified,site\n"
        f"0,site1/a.wav,0,1,{yes},{no},{no},1,north\n"
        f"1,site1/a.wav,1,6,{no},{no},{no},1,north\n"
        f"2,site2/b.wav,0,1,{yes},{yes},{no},0,south\n"
    )
    assert cuts(read(root, table)) == [
        ("a", 0, 1, "wren"),
        ("a", 1, 6, "background"),
        ("b", 0, 1, "owl", "wren"),
    ]


def test_with_no_times_stop_and_train_are_labels(root):
    data = read(root, "file,go,stop,train\na.wav,1,0,1\nb.wav,0,1,0")
    assert cuts(data) == [("a", 0, None, "go", "train"), ("b", 0, None, "stop")]


def test_background_gives_way_to_an_overlapping_event(root):
    data = read(root, "file,start_time,end_time,owl\na.wav,0,3,0\na.wav,2,5,1\na.wav,2.5,5.1,0")
    assert cuts(data) == [("a", 0, 2, "background"), ("a", 2, 5, "owl")]


def test_an_empty_list_of_labels_is_background(root):
    data = read(root, "file,labels\na.wav,[]\nb.wav,['owl']")
    assert [c.labels for c in data.clips] == [("background",), ("owl",)]


def test_one_label_of_many_can_be_chosen(root):
    data = read(root, "file,wren,owl\na.wav,1,0\nb.wav,1,1", label_column="owl")
    assert [c.labels for c in data.clips] == [("background",), ("owl",)]


@pytest.mark.parametrize(
    "table",
    ["file,verified,clipped\na.wav,1,0\nb.wav,0,1", "file,train,test\na.wav,1,0\nb.wav,0,1"],
)
def test_columns_about_the_files_leave_the_labels_to_the_folders(root, table):
    assert [c.labels for c in read(root, table).clips] == [("site1",), ("site2",)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,wren,owl\na.wav,1,0\nb.wav,0,\n", "line 3: owl says neither yes nor no"),
        ("file,wren,owl\na.wav,1,0\na.wav,1,1\nb.wav,0,?", r"line 4: owl '\?' says neither"),
        ("file,owl\na.wav,1\nb.wav,0", "the folders' names, or the column 'owl'"),
    ],
)
def test_an_unclear_table_is_refused(root, text, message):
    with pytest.raises(BadData, match=message):
        read(root, text)


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("file,english_name,male,adult\na.wav,Rook,1,0\nb.wav,Jay,0,1", "english_name"),
        ("file,word\na.wav,yes\nb.wav,no", "word"),
    ],
)
def test_a_column_of_words_is_not_passed_over(root, text, column):
    with pytest.raises(BadData, match=f"--label-column {column}"):
        read_data(make(root, {"labels.csv": text}) / "labels.csv")
