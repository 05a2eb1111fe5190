import gc
import html
import io
import subprocess
import sys
import tempfile

import pandas
import pytest
from scipy.io import wavfile

import auricle
from auricle.errors import BadData, BadRequest
from tests.makers import noise, wav
from tests.servers import TOKEN
from tests.training.sounds import BEEPS, beep, write


def test_a_task_is_trained_used_saved_and_published(
    folder, backbone, server, tmp_path, monkeypatch, capsys
):
    data, file = folder(BEEPS, 6), wav(beep(3000)(999))
    high = wavfile.read(io.BytesIO(file))[1]
    negatives = write(tmp_path / "hiss.wav", noise(8))
    for name in "work", "temporary":
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setenv("AURICLE_ADMIN_TOKEN", TOKEN)

    task = auricle.train(
        str(data),
        task="python.beeps",
        method="linear",
        negatives=negatives,
        backbone=backbone.folder,
    )
    assert "12 clips in a folder per class" in capsys.readouterr().err
    assert task.labels == ["background", "high", "low"]
    assert "ccuracy" in repr(task)
    assert html.escape(task.report) in task.report._repr_html_()
    reply = task.classify(high, sample_rate=16_000)
    assert reply.label == "high"
    assert task.classify_many([file])[0].result == reply
    assert task.detect(high, sample_rate=16_000).to_pandas().label.tolist() == ["high"]
    assert len(task.embed(high, sample_rate=16_000).segments) == 1
    assert "window" in {message.type for message in task.stream([high] * 2, sample_rate=16_000)}
    assert not list((tmp_path / "work").iterdir())

    saved = task.save("tasks/")
    assert sorted(x.name for x in saved.parent.iterdir()) == [
        "python.beeps.html",
        "python.beeps.safetensors",
    ]
    assert auricle.Task(saved, backbone=backbone.folder).classify(file) == reply
    assert task.publish(server.url).live
    assert auricle.Client(server.url).classify(file, task.id) == reply
    local = auricle.Local(tmp_path / "store", backbone=backbone.folder)
    assert task.publish(local, "other").task == "other"
    assert local.download("other", 1) == saved.read_bytes()

    del task
    gc.collect()
    assert not list((tmp_path / "temporary").glob("auricle-*"))


def test_a_frame_of_arrays_is_learnt_at_their_rate(backbone, tmp_path, capsys):
    rows = [(sound(seed), label) for label, sound in BEEPS.items() for seed in range(4)]
    frame = pandas.DataFrame(rows, columns=["samples", "label"])
    options = {"method": "linear", "backbone": backbone.folder, "quiet": True}
    task = auricle.train(frame, "arrays", sample_rate=32_000, out=tmp_path / "a", **options)

    assert task.manifest.front_end.window_s == 0.5
    assert task.classify(beep(300)(999), sample_rate=32_000).label == "low"
    assert auricle.Task(tmp_path / "a").manifest == task.manifest
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"method": "lineer"}, "method: Input should be 'auto'"),
        ({"window": 2}, "no argument 'window'.*window_s"),
        ({"groupby": "site"}, "no argument 'groupby'.*group_by"),
        ({"window_s": 60}, "window_s: .* 10"),
        ({"method": "linear", "epochs": 3}, "has no epochs"),
        ({"negatives": ["absent"]}, "absent does not exist"),
        ({"root": "."}, "root is for a DataFrame"),
        ({"data": [("a.wav", "dog")]}, "type list"),
    ],
)
def test_a_wrong_argument_is_named(folder, arguments, cause):
    with pytest.raises((BadRequest, BadData), match=cause):
        auricle.train(**{"data": folder(BEEPS, 1), "task": "wrong"} | arguments)


def test_neither_the_package_nor_its_client_loads_what_is_heavy():
    code = "import sys, auricle; auricle.Client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"auricle_training", "numpy", "pandas", "torch"} & set(loaded)
