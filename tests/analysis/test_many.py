import io
import os

import pytest

from auricle import Local, defaults
from auricle.analysis import limits
from auricle.audio.presets import fast_front_end
from auricle.errors import BadRequest, NotFound
from tests.makers import random_task, scene, tone, wav

CLIP = wav(scene(20, (700, 9, 9.5), rate=22_050), 22_050)


@pytest.fixture
def local(backbone, tmp_path):
    local = Local(tmp_path, backbone=str(backbone.folder))
    for seed, task in enumerate("ab"):
        local.publish(random_task(backbone, task, seed).to_bytes())
    return local


def test_each_file_has_each_tasks_result_or_its_own_error(listener, backbone, tmp_path):
    listener.publish(random_task(backbone, "slow", front_end=fast_front_end(8000, 3)).to_bytes())
    (path := tmp_path / 'é "x".wav').write_bytes(CLIP)
    files = [path, b"text", tmp_path / "absent", ("named", wav(tone(440)))]
    found = listener.classify_many(files, ["beeps", "slow"], top_k=2)
    names = [str(path), "1", str(tmp_path / "absent"), "named"]
    assert [(x.file, x.task) for x in found] == [(n, t) for n in names for t in ("beeps", "slow")]
    assert [x.result for x in found[:2]] == [
        listener.classify(CLIP, task, top_k=2) for task in ("beeps", "slow")
    ]
    assert "not audio" in found[3].error.message and "No such file" in found[4].error.message
    assert found[7].result == listener.classify(files[3][1], "slow", top_k=2)


def test_more_files_than_one_request_takes_are_all_answered(listener):
    files = [wav(tone(700, 0.1))] * (defaults.MAX_FILES + 1)
    assert [x.result.task for x in listener.classify_many(files, "beeps")] == ["beeps"] * len(files)


def test_a_wrong_task_refuses_the_whole_request(listener):
    with pytest.raises(NotFound):
        listener.classify_many(CLIP, ["beeps", "absent"])
    with pytest.raises(BadRequest, match="1 to 32 tasks"):
        listener.classify_many(CLIP, [f"t{n}" for n in range(33)])


def test_a_file_is_decoded_once_for_all_tasks(local):
    class Counted(io.BytesIO):
        taken = 0

        def read(self, size=-1):
            self.taken += len(data := super().read(size))
            return data

    one, two = Counted(CLIP), Counted(CLIP)
    local.classify_many(one, "a")
    local.classify_many(two, ["a", "b"])
    assert len(CLIP) <= two.taken == one.taken


def test_the_limit_of_duration_is_for_the_whole_request(local, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WINDOWS", 50)
    found = local.classify_many([CLIP, CLIP, wav(tone(440))], ["a", "b"])
    assert [x.error and x.error.code for x in found[::2]] == [None, "too_large", None]


def test_files_beyond_one_requests_worth_have_a_limit_of_their_own(local, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WINDOWS", 2)
    monkeypatch.setattr(defaults, "MAX_FILES", 2)
    assert all(x.result for x in local.classify_many([wav(tone(440))] * 5, "a"))


def test_a_pipe_is_read_as_a_file_is(listener):
    def piped():
        read, write = os.pipe()
        os.write(write, audio)
        os.close(write)
        return open(read, "rb")

    audio = wav(tone(700, 0.1))
    with piped() as one, piped() as two:
        (by_name,) = listener.classify_many(f"/dev/fd/{one.fileno()}", "beeps")
        assert (
            by_name.result == listener.classify(two, "beeps") == listener.classify(audio, "beeps")
        )


def test_a_file_that_is_still_being_recorded_is_classified(listener, tmp_path):
    class Growing(io.FileIO):
        def read(self, size=-1):
            if not self.tell():
                os.truncate(path, path.stat().st_size + 64)
            return super().read(size)

    (path := tmp_path / "tonight.wav").write_bytes(wav(tone(700)))
    with Growing(path) as file:
        assert listener.classify(file, "beeps").duration_s == 1
        assert listener.classify_many(file, "beeps")[0].result.duration_s == 1
