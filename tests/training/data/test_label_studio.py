import csv
import io
import json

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
    return make(tmp_path, {f"{name}.wav": "" for name in "abcd"})


def region(start, end, *labels):
    return {"start": start, "end": end, "channel": 0, "labels": list(labels)}


def minimal(tasks, heading):
    """`tasks` maps a name to its results, or to None if nobody has annotated it."""
    rows = []
    for number, (name, values) in enumerate(tasks.items(), 1):
        row = {"audio": f"/data/upload/1/1a2b3c4d-{name}.wav", "id": number}
        if values is not None:
            row |= {"annotator": 1, "annotation_id": number, "lead_time": 2.5}
        if values and "choices" in values[0]:
            choices = values[0]["choices"]
            row[heading] = choices[0] if len(choices) == 1 else values[0]
        elif values:
            row[heading] = values
        rows.append(row)
    return rows


def as_json_min(tasks, heading):
    return {"export.json": json.dumps(minimal(tasks, heading))}


def as_csv(tasks, heading):
    rows = minimal(tasks, heading)
    text = io.StringIO()
    writer = csv.DictWriter(text, sorted({name for row in rows for name in row}))
    writer.writeheader()
    for row in rows:
        writer.writerow({k: v if isinstance(v, str) else json.dumps(v) for k, v in row.items()})
    return {"export.csv": text.getvalue()}


def as_json(tasks, heading):
    def annotation(values, **flags):
        return {"result": [{"from_name": heading, "value": value} for value in values], **flags}

    skipped = annotation([], was_cancelled=True)
    items = [
        {
            "data": {"audio": f"/data/upload/1/1a2b3c4d-{name}.wav"},
            "annotations": [skipped if values is None else annotation(values)],
            "predictions": [annotation([region(0, 9, "guess")])],
        }
        for name, values in tasks.items()
    ]
    return {"export.json": json.dumps(items)}


@pytest.mark.parametrize("export", [as_csv, as_json, as_json_min])
@pytest.mark.parametrize("heading", ["label", "topic"])
class TestEveryExport:
    def test_regions_are_events_and_the_rest_is_background(self, root, export, heading):
        a = [region(1, 2, "low"), region(1.5, 3, "high", "hum"), region(5, 6)]
        data = read_data(make(root, export({"a": a, "b": [], "c": None}, heading)))
        assert cuts(data) == [
            ("a", 0, 1, "background"),
            ("a", 1, 2, "low"),
            ("a", 1.5, 3, "high", "hum"),
            ("a", 3, 5, "background"),
            ("a", 6, None, "background"),
            ("b", 0, None, "background"),
        ]
        assert "Left out 1 selection with no label." in data.notes
        assert any("1 task with no label" in note for note in data.notes)

    def test_choices_label_the_whole_file(self, root, export, heading):
        tasks = {"a": [{"choices": ["Violin, fiddle"]}], "b": [{"choices": ["low", "high"]}]}
        data = read_data(make(root, export(tasks | {"c": None}, heading)))
        assert cuts(data) == [("a", 0, None, "Violin, fiddle"), ("b", 0, None, "high", "low")]


def test_a_cell_may_hold_thousands_of_regions(root):
    tasks = {"a": [region(n, n + 1, "drip") for n in range(3000)]}
    assert len(read_data(make(root, as_csv(tasks, "label"))).clips) == 3001


def test_a_bare_table_of_choices_and_taxonomies_is_recognised(root):
    table = (
        'audio,label\na.wav,low\nb.wav,"{""choices"": [""low"", ""high""]}"\n'
        "c.wav,\"[{'taxonomy': [['bird', 'owl']]}]\"\n"
    )
    data = read_data(make(root, {"export.csv": table}))
    assert [c.labels for c in data.clips] == [("low",), ("high", "low"), ("owl",)]


@pytest.mark.parametrize(
    ("written", "file"),
    [
        ("/data/upload/1/12345678-x.wav", "x.wav"),
        ("1a2b3c4d-x.wav", "x.wav"),
        ("/data/upload/3/1a2b3c4d-dawn_chorus_2.wav", "may/dawn chorus (2).wav"),
        ("/data/upload/3/1a2b3c4d-a.wav", "1a2b3c4d-a.wav"),
        ("http://localhost:8080/data/upload/1/1a2b3c4d-x.wav", "x.wav"),
        ("/data/local-files/?d=field/may%202/a.wav", "may 2/a.wav"),
        ("s3://bucket/may/a.wav", "may/a.wav"),
        ("https://example.com/x.wav?signature=1", "x.wav"),
    ],
)
def test_a_file_is_found_by_its_address(root, written, file):
    data = read_data(make(root, {file: "", "export.csv": f"audio,label\n{written},owl"}))
    assert data.clips[0].path == root / file


HEAD = "annotation_id,annotator,url"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("audio,label\n20240101-a.wav,owl", "Cannot find 1 audio file"),
        (f"{HEAD},label\n1,1,a.wav,owl\n2,2,a.wav,wren", "line 3: one annotation says wren"),
        (f"{HEAD},bird,mood\n1,1,a.wav,owl,calm", "--label-column 'bird'"),
        ('audio,label\na.wav,"[{""start"": 1, ""end"""', "line 2: .* is not Label Studio's"),
        ('audio,label\na.wav,"[{""start"": 2, ""end"": 1}]"', "a region from 2 to 1 s"),
    ],
)
def test_an_unclear_export_is_refused(root, text, message):
    with pytest.raises(BadData, match=message):
        read_data(make(root, {"export.csv": text}))


def test_other_json_does_not_change_the_layout(tmp_path):
    log = '[{"file": "a.wav", "label": "guess"}]'
    make(tmp_path, {"dog/a.wav": "", "cat/b.wav": "", "log.json": log, "dog/a.json": "{"})
    assert [c.labels for c in read_data(tmp_path).clips] == [("cat",), ("dog",)]


@pytest.mark.parametrize(("chosen", "wind"), [(None, [("a", 3, 4, "wind")]), ("label", [])])
def test_regions_of_a_second_set_of_labels_are_not_background(root, chosen, wind):
    row = {"audio": "a.wav", "label": [region(0, 3, "owl")], "noise": [region(3, 4, "wind")]}
    data = read_data(make(root, {"export.json": json.dumps([row])}), label_column=chosen)
    assert cuts(data) == [("a", 0, 3, "owl"), *wind, ("a", 4, None, "background")]


@pytest.mark.parametrize("export", [as_json, as_json_min])
def test_a_damaged_export_is_not_passed_over(root, export):
    text = export({"a": [region(0, 1, "owl")]}, "label")["export.json"]
    with pytest.raises(BadData, match="is not valid JSON"):
        read_data(make(root, {"export.json": "// exported\n" + text}))
