import json
from functools import partial

import pytest

from auricle.client.client import Client
from tests.makers import random_task, tone, wav
from tests.servers import TOKEN, auricle


@pytest.fixture
def client(server, backbone):
    client = Client(server.url, token=TOKEN)
    client.publish(random_task(backbone, "cli", labels=["[red]a\x1b\nb"]).to_bytes())
    return client


def run_tasks(server, *arguments):
    done = auricle("tasks", *arguments, AURICLE_URL=server.url, AURICLE_ADMIN_TOKEN=TOKEN)
    return done.stdout + done.stderr


def test_help_imports_no_engine():
    done = auricle("--help", PYTHONPROFILEIMPORTTIME=1)
    assert {"serve", "train", "eval", "classify", "tasks"} <= set(done.stdout.split())
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and not {"torch", "openvino"} & imported


def test_a_folder_gets_one_line_a_file_and_a_bad_file_stops_nothing(server, client, tmp_path):
    (tmp_path / "a\nbad.wav").write_text("text")
    (tmp_path / "b.wav").write_bytes(wav(tone(440)))
    (tmp_path / "c.wav").write_bytes(wav(0 * tone(440)))
    (tmp_path / "notes.txt").touch()
    done = auricle("classify", tmp_path, tmp_path / "absent", "--task", "cli", "--url", server.url)
    assert done.returncode == 1
    assert done.stdout.splitlines() == [
        f"{tmp_path}/b.wav\t[red]a\\x1b\\nb\t1.000\tok",
        f"{tmp_path}/c.wav\t-\t-\tsilence",
    ]
    passed_over, bad, absent = done.stderr.splitlines()
    assert "1 files" in passed_over and "not audio" in bad and "No such file" in absent


def test_without_a_url_the_answer_is_the_servers(server, client, backbone, tmp_path):
    client.publish(random_task(backbone, "cli.local").to_bytes())
    (clip := tmp_path / "clip.wav").write_bytes(wav(tone(440)))
    settings = {"AURICLE_STORE": server.store, "AURICLE_BACKBONE": backbone.folder}
    done = auricle("classify", clip, "--task", "cli.local", "--json", "--top-k", 2, **settings)
    expected = client.classify(clip, "cli.local", top_k=2).model_dump()
    assert (done.returncode, json.loads(done.stdout)) == (0, {"file": str(clip), **expected})


@pytest.mark.parametrize(("task", "cause"), [("absent", "no task"), ("Bad", "not a task ID")])
def test_a_wrong_task_is_reported_once(server, tmp_path, task, cause):
    (clip := tmp_path / "clip.wav").write_bytes(wav(tone(440)))
    done = auricle("classify", clip, clip, "--task", task, "--url", server.url)
    assert (done.returncode, done.stderr.count(cause)) == (1, 1)


def test_tasks_are_published_shown_rolled_back_and_deleted(server, client, backbone, tmp_path):
    tasks = partial(run_tasks, server)
    client.publish(random_task(backbone, "cli.life").to_bytes())
    (file := tmp_path / "task").write_bytes(random_task(backbone, labels=["[b]x"]).to_bytes())
    assert tasks("publish", file, "--task", "cli.life").splitlines() == [
        "cli.life version 2 is live",
        "The labels changed. Added: ['[b]x']. Removed: ['a', 'b', 'c'].",
    ]
    assert "Labels: [b]x" in tasks("show", "cli.life")
    assert tasks("rollback", "cli.life") == "cli.life version 1 is live\n"
    assert "no version before 1" in tasks("rollback", "cli.life")
    assert tasks("list", "--prefix", "cli.life").split()[4:] == ["cli.life", "1", "3", "unmeasured"]
    assert tasks("delete", "cli.life") == "cli.life is deleted\n"
    assert json.loads(tasks("list", "--prefix", "cli.life", "--json")) == {"tasks": []}


def test_a_version_is_shadowed_promoted_rolled_back_and_pruned(server, client, backbone, tmp_path):
    def tasks(command, *arguments):
        return run_tasks(server, command, "cli.rollout", *arguments)

    client.publish(random_task(backbone, "cli.rollout").to_bytes())
    client.publish(random_task(backbone, "cli.rollout", 1).to_bytes(), live=False)
    (file := tmp_path / "task").write_bytes(random_task(backbone, "cli.rollout", 2).to_bytes())
    assert "version 3 is stored, and not live" in run_tasks(server, "publish", file, "--no-live")
    assert "canary on 5.0%" in tasks("canary", 3, "--share", 0.05)
    assert tasks("rollback") == "cli.rollout version 1 is live\n"
    assert "revision 5, not 4" in tasks("shadow", 3, "--if-match", 4)
    assert "shadow on 100.0%" in tasks("shadow", 3)
    assert tasks("promote") == "cli.rollout version 3 is live\n"
    assert tasks("prune", "--keep", 1) == "cli.rollout: pruned 2\n"
    assert tasks("rollback") == "cli.rollout version 1 is live\n"
    client.delete("cli.rollout")
    assert tasks("restore") == "cli.rollout version 1 is live\n"
    assert {"admin", "restored", "mode=shadow"} <= set(tasks("log").split())
