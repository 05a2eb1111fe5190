import csv
import math
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from auricle.errors import BadData, BadRequest, Conflict
from auricle_training.data.read import read_data
from auricle_workbench.review.table.cells import check_label
from auricle_workbench.review.table.file import LabelTable
from auricle_workbench.spans import Decision, Span
from tests.makers import noise, wav


@pytest.fixture
def night(tmp_path):
    (path := tmp_path / "night.wav").write_bytes(wav(noise(0.1)))
    return path


@pytest.fixture
def table(tmp_path):
    return LabelTable(tmp_path / "labels.csv")


def yes(file, start_s, label="owl", **more):
    return Decision(Span(file, start_s, start_s + 1.5), label, label, **more)


def no(file, start_s):
    return Decision(Span(file, start_s, start_s + 1.5), "owl", None)


def decisions(table):
    return [entry.decision for entry in LabelTable(table.path).read().entries]


def trained_on(table):
    return [(x.path.name, x.start_s, x.end_s, *x.labels) for x in read_data(table.path).clips]


def test_training_reads_the_decisions_and_nothing_between_them(table, night):
    box = Decision(Span(night, 2.25, 3, (400, 1200)), "owl", "owl")
    made = [box, no(night, 10), Decision(Span(night, 20, 21), "owl", "fox", "top 0.5")]
    for decision in made:
        table.add(decision)

    assert decisions(table) == made
    assert trained_on(table) == [
        ("night.wav", 2.25, 3, "owl"),
        ("night.wav", 10, 11.5, "background"),
        ("night.wav", 20, 21, "fox"),
    ]


@pytest.mark.parametrize(
    "text",
    ["=1+1", "-owl", "@owl", "007", "Mar 3", "owl; far", "Violin, fiddle", '"a|b"', "Mésange"],
)
def test_labels_and_names_stay_text_in_a_spreadsheet_and_in_training(table, tmp_path, text):
    (file := tmp_path / f"{text}.wav").write_bytes(wav(noise(0.1)))
    table.add(yes(file, 1, text))

    assert decisions(table) == [yes(file, 1, text)]
    assert trained_on(table) == [(file.name, 1, 2.5, text)]
    [row] = csv.DictReader(table.path.read_text("utf-8-sig").splitlines())
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in row.values())
    assert row["label"] == text if text == "Mésange" else row["label"].startswith("[")


@pytest.mark.parametrize("typed", ["", "  ", "n/a", "?", "a\x1bb", "x" * 201])
def test_a_label_that_training_would_not_read_is_refused(typed):
    with pytest.raises(BadRequest):
        check_label(typed)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16"])
def test_a_table_goes_on_as_excel_saved_it(table, night, encoding):
    saved = (
        "Relevé de mai;;;;;;;\r\n"
        "file;start;end;label;review_asked;review_sample;low_hz;high_hz\r\n"
        "night.wav;2,25;3,75;Mésange;Mésange;;;\r\n"
        ";;;;;;;\r\n"
    )
    table.path.write_bytes(saved.encode(encoding))
    table.add(yes(night, 1.25, "Mésange"))

    assert table.path.read_bytes().decode("utf-8-sig").startswith(saved)
    assert '"1,25";"2,75"' in table.path.read_text()
    assert decisions(table) == [yes(night, 2.25, "Mésange"), yes(night, 1.25, "Mésange")]
    assert [clip[1:3] for clip in trained_on(table)] == [(1.25, 2.75), (2.25, 3.75)]


def test_the_users_rows_and_columns_are_kept_through_decisions_and_undo(table, night, tmp_path):
    (tmp_path / "old.wav").write_bytes(night.read_bytes())
    rows = 'old.wav,owl,"two\nlines, =A1",test,Ann\n# a comment\nold.wav,fox,,test,Ann'
    table.path.write_text(f"Filename,Species,notes,split,group\n{rows}")
    table.path.chmod(0o640)
    taken_back = table.add(no(night, 4))
    table.add(yes(night, 8))
    table.remove(taken_back)
    table.remove(decisions(table)[0])

    header, rest = table.path.read_text().split("\n", 1)
    assert header.startswith("Filename,Species,notes,split,group,") and rest.startswith(rows)
    assert table.path.stat().st_mode & 0o777 == 0o640
    assert trained_on(table) == [("night.wav", 8, 9.5, "owl"), ("old.wav", 0, None, "fox", "owl")]
    assert [entry.held_out for entry in table.read().entries] == [True, True, False]
    assert decisions(table)[0].span.end_s == math.inf


@pytest.mark.parametrize("written", ["1200", "1,200", "1.200", "1 200,00", "1200 Hz"])
def test_a_boxs_band_is_read_as_a_spreadsheet_shows_it(table, night, written):
    header = "file;start;end;label;review_asked;low_hz;high_hz"
    table.path.write_text(f"{header}\nnight.wav;1;2;owl;owl;400;{written}\n")
    assert decisions(table)[0].span.band_hz == (400, 1200)


def test_times_are_written_in_the_tables_own_units(table, night):
    table.path.write_text("file,label,start_ms,duration_ms\nnight.wav,owl,500,250\n")
    table.add(yes(night, 4))
    assert [clip[1:3] for clip in trained_on(table)] == [(0.5, 0.75), (4, 5.5)]


def test_rows_of_a_missing_file_are_kept_and_reported(table, night):
    table.path.write_text("file,label\ngone.wav,owl\n")
    table.add(yes(night, 4))
    assert table.read().missing == ["gone.wav"] and "gone.wav,owl" in table.path.read_text()
    assert decisions(table) == [yes(night, 4)]


def test_an_edit_between_two_decisions_is_kept(table, night):
    table.add(yes(night, 1))
    table.path.write_text(table.path.read_text().replace("owl", "fox"))
    table.add(no(night, 5))
    assert [x.label for x in decisions(table)] == ["fox", None]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("name,age\nAnn,3\n", "not a table of clips"),
        (
            "Selection\tBegin Time (s)\tFile\tSpecies\n1\t0\tnight.wav\towl\n",
            "not a table of clips",
        ),
        ("file,label,start,end\nnight.wav,owl,01.May,3\n", "line 2"),
        ("file,label\nnight.wav,owl\nnight.wav,\n", "line 3"),
        ("file,label,review_asked,low_hz,high_hz\nnight.wav,owl,owl,400,1.2k\n", "frequency"),
    ],
)
def test_a_table_that_cannot_be_read_is_left_alone(table, night, text, reason):
    table.path.write_text(text)
    with pytest.raises(BadData, match=reason):
        table.add(yes(night, 1))
    assert table.path.read_text() == text
    assert sorted(os.listdir(night.parent)) == ["labels.csv", "night.wav"]


def test_a_repeated_answer_is_one_row_and_a_different_one_is_refused(table, night):
    taught = table.add(yes(night, 1.125))
    assert table.add(yes(night, 1.125)) == taught
    with pytest.raises(Conflict, match="'owl'"):
        table.add(no(night, 1.125))
    assert len(decisions(table)) == 1

    table.add(yes(night, 1.125, stratum="top"))
    table.remove(taught)
    table.remove(taught)
    assert [x.stratum for x in decisions(table)] == ["top"]


def test_a_no_to_one_label_may_be_a_yes_to_another(table, night):
    table.add(no(night, 1))
    table.add(yes(night, 1, "fox"))
    assert decisions(table) == [no(night, 1), yes(night, 1, "fox")]
    assert trained_on(table) == [("night.wav", 1, 2.5, "fox")]


def test_two_reviews_of_one_table_lose_no_row(table, night):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda start_s: LabelTable(table.path).add(yes(night, start_s)), range(24)))
    assert sorted(x.span.start_s for x in decisions(table)) == list(range(24))


def test_a_linked_table_is_written_through_its_link(table, night, tmp_path):
    table.path.symlink_to(target := tmp_path / "shared.csv")
    table.add(yes(night, 1))
    assert table.path.is_symlink() and "owl" in target.read_text()
