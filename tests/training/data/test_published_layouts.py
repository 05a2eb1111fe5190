import pytest

from auricle.errors import BadData
from auricle_training.data.read import read_data


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def summary(data):
    return [(c.path.name, c.labels, c.fold, c.split, c.group) for c in data.clips]


@pytest.mark.parametrize("given", [".", "meta/esc50.csv"])
def test_esc50_is_labelled_by_category_and_grouped_by_source(tmp_path, given):
    table = "filename,fold,target,category,esc10,src_file,take\n2-77-A-0.wav,2,0,dog,True,77,A\n"
    make(tmp_path, {"meta/esc50.csv": table, "meta/esc50-human.xlsx": "", "audio/2-77-A-0.wav": ""})
    data = read_data(tmp_path / given)
    assert (data.layout, data.notes) == ("ESC-50", ())
    assert summary(data) == [("2-77-A-0.wav", ("dog",), 2, None, "77")]


def test_urbansound_slices_are_read_whole(tmp_path):
    table = (
        "slice_file_name,fsID,start,end,salience,fold,classID,class\n"
        "9-8-0-1.wav,9,58.5,62.5,1,10,8,siren\n"
    )
    data = read_data(
        make(tmp_path, {"metadata/UrbanSound8K.csv": table, "audio/fold10/9-8-0-1.wav": ""})
    )
    assert summary(data) == [("9-8-0-1.wav", ("siren",), 10, None, "9")]
    assert (data.clips[0].start_s, data.clips[0].end_s) == (0, None)


def test_speech_commands_has_splits_speakers_and_background(tmp_path):
    clips = [
        "go/aa_nohash_0.wav",
        "go/bb_nohash_0.wav",
        "up/cc_nohash_1.wav",
        "_background_noise_/tap.wav",
    ]
    lists = {
        "validation_list.txt": "go/bb_nohash_0.wav\ncat/dd_nohash_0.wav\n",
        "testing_list.txt": "up\\cc_nohash_1.wav\r\n",
    }
    data = read_data(make(tmp_path, dict.fromkeys(clips, "") | lists))
    assert summary(data) == [
        ("tap.wav", ("background",), None, "train", None),
        ("aa_nohash_0.wav", ("go",), None, "train", "aa"),
        ("bb_nohash_0.wav", ("go",), None, "validation", "bb"),
        ("cc_nohash_1.wav", ("up",), None, "test", "cc"),
    ]
    assert data.notes == ("The lists also name 1 word with no folder: cat.",)


def test_a_listed_test_clip_must_exist(tmp_path):
    with pytest.raises(BadData, match="line 1: 'go/b"):
        read_data(make(tmp_path, {"go/a.wav": "", "testing_list.txt": "go/b.wav"}))


def test_audiofolder_takes_splits_from_its_folders(tmp_path):
    data = read_data(
        make(
            tmp_path,
            {
                "train/metadata.csv": "file_name,label\n1.wav,dog\n",
                "train/1.wav": "",
                "test/metadata.jsonl": '{"file_name": "1.wav", "label": ["rain", "dog"]}\n',
                "test/1.wav": "",
            },
        )
    )
    assert data.layout == "Hugging Face audiofolder"
    assert summary(data) == [
        ("1.wav", ("dog", "rain"), None, "test", None),
        ("1.wav", ("dog",), None, "train", None),
    ]


def test_audiofolder_with_one_table_takes_splits_from_its_paths(tmp_path):
    table = "file_name,label\ndata/train/a.wav,0\ndata/test/b.wav,1\n"
    data = read_data(
        make(tmp_path, {"metadata.csv": table, "data/train/a.wav": "", "data/test/b.wav": ""})
    )
    assert [(c.labels, c.split) for c in data.clips] == [(("1",), "test"), (("0",), "train")]


def test_ave_gives_one_label_a_line(tmp_path):
    lines = ["Violin, fiddle&-a1&good&0&10\n", "Bark&-a1&good&2&4\n", "Bark&B2&good&0&0\n"]
    data = read_data(
        make(
            tmp_path,
            {
                "Annotations.txt": "Category&VideoID&Quality&StartTime&EndTime\n" + "".join(lines),
                "trainSet.txt": lines[0] + lines[1],
                "testSet.txt": lines[2],
                "AVE/-a1.mp4": "",
                "AVE/B2.mp4": "",
            },
        )
    )
    assert summary(data) == [
        ("-a1.mp4", ("Bark",), None, "train", "-a1"),
        ("-a1.mp4", ("Violin, fiddle",), None, "train", "-a1"),
        ("B2.mp4", ("Bark",), None, "test", "B2"),
    ]
