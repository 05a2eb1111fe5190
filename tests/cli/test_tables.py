import subprocess
import threading

import pytest

from auricle_cli.commands.audio.batch import Job
from auricle_cli.commands.audio.tables import Tables
from auricle_training import progress
from auricle_training.data.read import read_data
from tests.makers import BEEPS, HIGH, LOW, scene, wav
from tests.servers import COMMAND, auricle

AUDIO = wav(scene(8, (BEEPS[LOW], 2, 2.5), (BEEPS[HIGH], 5, 5.5)))


@pytest.fixture
def task(beeps, backbone, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "new.safetensors").write_bytes(beeps)
    return ["--task", "new.safetensors", "--backbone", str(backbone.folder)]


def test_each_recording_gets_a_table_that_nothing_overwrites(task, tmp_path):
    for name in "north/dawn.wav", "south/dawn.wav", "south/Dawn.flac":
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(AUDIO)
    command = "detect", "in", *task, "--format", "raven", "--out-dir", "out"
    assert auricle(*command).returncode == 0
    tables = sorted((tmp_path / "out").rglob("*.txt"))
    assert [str(path.relative_to(tmp_path / "out")) for path in tables] == [
        f"{name}.Table.1.selections.txt"
        for name in ("north/dawn", "south/Dawn.flac", "south/dawn.wav")
    ]
    tables[0].rename(tmp_path / "in/north" / tables[0].name)
    assert LOW in {x for clip in read_data(tmp_path / "in/north").clips for x in clip.labels}

    tables[1].write_text("corrected")
    assert "exists" in auricle(*command).stderr and not tables[0].exists()
    assert auricle(*command, "--resume").returncode == 0
    assert tables[0].exists() and tables[1].read_text() == "corrected"


def test_a_task_file_is_tried_with_no_store(task, tmp_path):
    (tmp_path / "a.wav").write_bytes(AUDIO)
    flags = *task, "--store", tmp_path / "store"
    table = auricle("detect", "a.wav", *flags, "--format", "audacity").stdout
    assert [line.split("\t")[2] for line in table.splitlines()] == [LOW, f"'{HIGH}"]
    assert '"task": "beeps"' in auricle("classify", "a.wav", *flags, "--json").stdout
    heard = subprocess.run([COMMAND, "listen", *flags], input=AUDIO, capture_output=True)
    assert len(heard.stdout.splitlines()) == 2 and not (tmp_path / "store").exists()
    missing = auricle("detect", "a.wav", "--task", "b.safetensors")
    assert missing.stderr == "Error: b.safetensors: No such file or directory.\n"


def test_a_table_keeps_its_place_as_its_folder_grows(tmp_path):
    (folder := tmp_path / "in").mkdir()
    first, second = folder / "north/dawn.wav", folder / "south/dawn.wav"
    (table := tmp_path / "out/north/dawn.labels.txt").parent.mkdir(parents=True)
    table.write_text("corrected")
    for found in [first], [first, second]:
        tables = Tables([folder], found, "audacity", tmp_path / "out", None, resume=True)
        assert tables.has(first) and not tables.has(second)


def test_tune_keeps_the_file_that_it_is_given(task, tmp_path):
    done = auricle("tune", task[1], tmp_path, "--min-precision", 0.9, "--out", task[1])
    assert done.returncode and "the task file itself" in done.stderr


def test_a_long_file_shows_how_far_it_has_been_read(tmp_path, monkeypatch, capsys):
    (path := tmp_path / "long.wav").write_bytes(bytes(1000))
    reading, seen = threading.Event(), threading.Event()

    def work(files):
        files[0].read(250)
        reading.set()
        seen.wait()
        return []

    job = Job(work, [path])
    reading.wait()
    monkeypatch.setattr(progress._err, "get_time", iter([0, 120, 180]).__next__)
    with progress.Shown().meter("Listening", 1) as show:
        show(0)
        show(job.files_read())
    seen.set()
    assert capsys.readouterr().err.splitlines() == [
        "Listening: 0 of 1, after 2.0 minutes",
        "Listening: 0.25 of 1, 3.0 minutes left",  # at its pace since the model was loaded
    ]
