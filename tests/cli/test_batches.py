import csv
import json
import os
import signal
import subprocess
from functools import partial

import numpy as np
import pytest

from auricle.client.client import Client
from tests.audio.encode import encode
from tests.makers import BEEPS, HIGH, LOW, scene, wav
from tests.servers import COMMAND, TOKEN, auricle

SAMPLES = scene(8, (BEEPS[LOW], 2, 2.5), (BEEPS[HIGH], 5, 5.5))
AUDIO = wav(SAMPLES)


@pytest.fixture
def flags(server, beeps):
    Client(server.url, token=TOKEN).publish(beeps)
    return ["--task", "beeps", "--url", server.url]


@pytest.fixture
def clips(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "=clips").mkdir()
    for name, data in {"a": AUDIO, "b,\n": b"text", "c": wav(scene(4)), "d é": AUDIO}.items():
        (folder / f"{name}.wav").write_bytes(data)
    return folder


def test_detect_writes_a_row_for_each_event_and_for_each_file_with_none(flags, clips):
    done = auricle("detect", clips.name, *flags, "--csv", "--threshold", f"{LOW}:1")
    rows = list(csv.DictReader(done.stdout.splitlines()))
    assert done.returncode == 1
    assert [(row["file"], row["label"], row["error"][:12]) for row in rows] == [
        ("'=clips/a.wav", f"'{HIGH}", ""),
        ("'=clips/b,\\n.wav", "", "The file is "),
        ("'=clips/c.wav", "", ""),
        ("'=clips/d é.wav", f"'{HIGH}", ""),
    ]


def test_detect_goes_on_past_a_file_that_lacks_the_channel(flags, clips):
    (clips / "stereo.wav").write_bytes(wav(np.stack([SAMPLES, SAMPLES], 1)))
    done = auricle("detect", clips / "a.wav", clips / "stereo.wav", *flags, "--channel", 1)
    assert "a.wav: There is no channel 1" in done.stderr
    assert (done.returncode, len(done.stdout.splitlines())) == (1, 2)


def test_a_locked_folder_is_reported_and_the_rest_go_on(flags, clips):
    for name in "locked", "lost+found":
        (clips / name).mkdir(mode=0)
    as_anyone = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.getuid() == 0)
    command = [*as_anyone, COMMAND, "classify", clips, *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "locked: The file cannot be read: Permission denied" in done.stderr
    assert "lost+found" not in done.stderr and len(done.stdout.splitlines()) == 3


def test_a_wrong_threshold_stops_the_run(flags, clips):
    done = auricle("detect", clips, *flags, "--threshold", "cat:0.5")
    assert done.stderr.count("no label 'cat'") == 1


@pytest.mark.parametrize(("command", "name"), [("detect", "o.csv"), ("classify", "o.jsonl")])
def test_a_run_that_was_cut_short_goes_on_where_it_stopped(flags, clips, tmp_path, command, name):
    def run(*more):
        return auricle(command, clips.name, *flags, "--out", name, *more)

    assert run().returncode == 1
    whole = (out := tmp_path / name).read_bytes()
    assert "--resume" in run().stderr and out.read_bytes() == whole

    out.write_bytes(whole[:-9])
    (clips / "a.wav").write_bytes(b"done already, so not read again")
    (clips / "b,\n.wav").write_bytes(wav(scene(1)))
    assert run("--resume").returncode == 0
    old, new = (set(x.splitlines()) for x in (whole, out.read_bytes()))
    assert [b"/b," in line for line in old ^ new] == [True, True]
    assert len(out.read_bytes().splitlines()) == len(whole.splitlines())


def test_ctrl_c_in_the_middle_of_a_pass_exits_cleanly(flags, clips, server, backbone):
    here = "--task", "beeps", "--store", server.store, "--backbone", backbone.folder
    command = [COMMAND, "detect", *[clips / "a.wav"] * 300, *here, "--keep-steady"]
    # What a shell starts in the background ignores SIGINT, and so would its children.
    pipe, heed = subprocess.PIPE, partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    for _ in range(3):  # it is chance where the threads are
        with subprocess.Popen(command, stdout=pipe, stderr=pipe, preexec_fn=heed) as process:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=60)
        assert process.returncode == 130, errors


def test_a_run_that_gave_no_result_can_be_run_again(flags, clips):
    command = "classify", clips / "a.wav", *flags, "--out", "o.csv"
    assert "no task" in auricle(*command, "--task", "mistyped").stderr
    assert auricle(*command).returncode == 0


def test_a_link_as_out_is_written_through(flags, clips, tmp_path):
    (link := tmp_path / "latest.csv").symlink_to(real := tmp_path / "monday.csv")
    auricle("classify", clips / "a.wav", clips / "c.wav", *flags, "--out", link)
    auricle("classify", clips, *flags, "--out", link, "--resume")
    assert link.is_symlink() and len(real.read_bytes().splitlines()) == 5
    assert real.read_bytes().startswith(b'\xef\xbb\xbf"file"')


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("o.csv", "file,label\na.wav,dog\n", "not as this command wrote it"),
        ("o.csv", "notes", "not as this command wrote it"),
        ("o.jsonl", "notes", "not as this command wrote it"),
        ("o.jsonl", '{"file": "a", "task": "beeps", "events": []}\n', "not as this command"),
        ("o.jsonl", '{"file": "a", "task": "other", "predictions": []}\n', "the task 'other'"),
    ],
)
def test_another_file_is_not_resumed_and_is_left_whole(flags, clips, tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    assert cause in auricle("classify", clips, *flags, "--out", name, "--resume").stderr
    assert (tmp_path / name).read_text() == text


@pytest.mark.parametrize(
    ("data", "more"),
    [(AUDIO, []), (encode(SAMPLES, "flac", "flac"), []), (AUDIO[44:], ["--sample-rate", "16000"])],
    ids=["wav", "flac", "raw"],
)
def test_listen_prints_the_events_of_what_is_piped_in(flags, data, more):
    done = subprocess.run([COMMAND, "listen", *flags, *more], input=data, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert [line.split("\t")[2] for line in done.stdout.decode().splitlines()] == [LOW, HIGH]


def test_listen_names_the_task_of_each_event_when_there_are_several(server, beeps):
    Client(server.url, token=TOKEN).publish(beeps, "beeps-a")
    Client(server.url, token=TOKEN).publish(beeps, "beeps-b")
    command = [COMMAND, "listen", "--url", server.url, "--task", "beeps-a", "--task", "beeps-b"]
    lines = subprocess.check_output(command, input=wav(SAMPLES)).decode().splitlines()
    assert [line.split("\t")[2::3] for line in lines] == [
        [label, task] for label in (LOW, HIGH) for task in ("beeps-a", "beeps-b")
    ]


def test_listen_reads_a_redirected_file_whose_index_is_at_its_end(flags, tmp_path):
    (path := tmp_path / "memo.m4a").write_bytes(encode(np.tile(SAMPLES, 3), "mp4", "aac"))
    with path.open("rb") as file:
        done = subprocess.run([COMMAND, "listen", *flags], stdin=file, capture_output=True)
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 6)


def test_listen_answers_while_the_pipe_is_open_and_ctrl_c_loses_no_event(flags):
    command, pipe = [COMMAND, "listen", *flags, "--json"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) as process:
        # A recorder's header states a length that means nothing.
        process.stdin.write(wav(scene(0.1))[:44] + wav(scene(6.5, (BEEPS[LOW], 5, 6.5)))[44:])
        while json.loads(process.stdout.readline())["end_s"] < 6:
            pass
        process.send_signal(signal.SIGINT)
        rest, _ = process.communicate(timeout=60)
    assert (process.returncode, json.loads(rest.splitlines()[-1])["label"]) == (0, LOW)
