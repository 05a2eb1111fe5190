import io
import wave

import numpy as np
import pandas
import pytest
import torch

from auricle.errors import BadAudio, BadRequest
from tests.makers import BEEPS, scene

RATE = 22_050
(LOW, LOW_HZ), (HIGH, HIGH_HZ) = BEEPS.items()


def beeping(seconds, *beeps):
    """As int16, at a rate that is not the task's."""
    samples = scene(seconds, *beeps)
    times = np.arange(round(seconds * RATE)) * 16_000 / RATE
    return (np.interp(times, np.arange(len(samples)), samples) * 2**15).astype(np.int16)


def saved(frames):
    with wave.open(buffer := io.BytesIO(), "wb") as file:
        file.setparams((frames.size // len(frames), 2, RATE, 0, "NONE", ""))
        file.writeframes(frames.tobytes())
    return buffer.getvalue()


CLIP, OTHER = beeping(1, (LOW_HZ, 0.2, 0.7)), beeping(1, (HIGH_HZ, 0.2, 0.7))
FLOATS = CLIP / 2**15
FORMS = {
    "int16": CLIP,
    "big-endian": CLIP.astype(">i2"),
    "int32": CLIP.astype(np.int32) << 16,
    "uint16": (CLIP.astype(np.int32) + 2**15).astype(np.uint16),
    "float32": FLOATS.astype(np.float32),
    "float64": FLOATS,
    "strided": np.repeat(FLOATS, 2)[::2],
    "one row": FLOATS[None],
    "one column": FLOATS[:, None],
    "series": pandas.Series(FLOATS),
    "tensor": torch.tensor(FLOATS[None], requires_grad=True),
    "tensor of int16": torch.tensor(CLIP),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_array_gets_the_reply_of_its_file(listener, form):
    reply = listener.classify(FORMS[form], "beeps", sample_rate=RATE)
    assert reply == listener.classify(saved(CLIP), "beeps")
    assert (reply.label, reply.duration_s) == (LOW, 1)


def test_an_array_too_large_for_a_plain_wav_gets_the_same_reply(listener, monkeypatch):
    reply = listener.classify(CLIP, "beeps", sample_rate=RATE)
    monkeypatch.setattr("auricle.api.inputs.arrays._MOST_IN_RIFF", 1000)
    assert listener.classify(CLIP, "beeps", sample_rate=RATE) == reply


def test_channels_can_be_first_or_last(listener):
    first = np.stack([CLIP, OTHER])
    for array in first, first.T, torch.tensor(first / 2**15).bfloat16():
        labels = [listener.classify(array, "beeps", sample_rate=RATE, channel=x) for x in (0, 1)]
        assert [reply.label for reply in labels] == [LOW, HIGH]
    many = np.stack([CLIP] * 15 + [OTHER], 1)
    assert listener.classify(many, "beeps", sample_rate=RATE, channel=15).label == HIGH


def test_detect_and_embed_take_arrays_and_give_frames(listener):
    audio = beeping(14, (LOW_HZ, 5, 5.5), (HIGH_HZ, 10, 10.5))  # more than is converted at once
    found = listener.detect(audio, "beeps", sample_rate=np.int64(RATE))
    assert found == listener.detect(saved(audio), "beeps")
    events = found.to_pandas()
    assert events.label.tolist() == [LOW, HIGH]
    assert events.start_s.tolist() == pytest.approx([5, 10], abs=0.1)
    none = listener.detect(0 * CLIP, "beeps", sample_rate=RATE).to_pandas()
    assert none.empty and none.dtypes.equals(events.dtypes)

    vectors = listener.embed(audio[: 3 * RATE], "beeps", sample_rate=float(RATE))
    assert vectors == listener.embed(saved(audio[: 3 * RATE]), "beeps")
    assert vectors.to_pandas().embedding.tolist() == [x.embedding for x in vectors.segments]


def test_a_classification_is_a_frame_of_predictions(listener):
    reply = listener.classify(np.r_[CLIP, OTHER], "beeps", sample_rate=RATE, top_k=2)
    assert reply.to_pandas().to_dict("records") == [dict(x) for x in reply.predictions]
    best = reply.to_pandas(segments=True).groupby("start_s").first()
    assert (best.label.iloc[0], best.label.iloc[-1]) == (LOW, HIGH)


def test_many_arrays_or_a_column_of_paths_give_a_row_each(listener, tmp_path):
    clips = [CLIP, ("second", OTHER), np.full(RATE, np.nan), (CLIP, RATE)]
    rows = listener.classify_many(clips, "beeps", sample_rate=RATE).to_pandas()
    assert rows.file.tolist() == ["0", "second", "2", "3"]
    assert rows.label.dropna().tolist() == [LOW, HIGH]
    assert rows.error.isna().tolist() == [True, True, False, False]

    (path := tmp_path / "low.wav").write_bytes(saved(CLIP))
    for paths in pandas.Series([str(path)]), np.array([str(path)]), tmp_path.glob("*.wav"):
        (outcome,) = listener.classify_many(paths, "beeps")
        assert (outcome.file, outcome.result.label) == (str(path), LOW)
    assert listener.classify(np.str_(path), "beeps").label == LOW
    with pytest.raises(BadRequest, match="could be clips or channels"):
        listener.classify_many(np.stack([CLIP, OTHER]), "beeps", sample_rate=RATE)


@pytest.mark.parametrize(
    ("audio", "rate", "cause"),
    [
        (CLIP, None, "does not say its sample rate"),
        (CLIP, 22.05, "whole number"),
        (CLIP, "22050", "whole number"),
        (CLIP, 22, "at 22 Hz"),
        (saved(CLIP), RATE, "says its own sample rate"),
        ((CLIP, RATE), None, "type tuple"),
        (CLIP.astype(np.int64), RATE, "int64"),
        (CLIP.astype(np.int32), RATE, "silence at that type's scale"),
        (CLIP.astype(complex), RATE, "complex"),
        (CLIP[:0], RATE, r"shape \(0,\)"),
        (CLIP[None, None], RATE, r"shape \(1, 1, 22050\)"),
        (np.stack([CLIP] * 32), RATE, "could be clips, channels or frames"),
        (np.zeros((500, 128)), RATE, "128 channels"),
        (np.full(RATE, np.inf), RATE, "infinite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_could_be_misheard_is_refused(listener, audio, rate, cause):
    with pytest.raises((BadAudio, BadRequest), match=cause):
        listener.classify(audio, "beeps", sample_rate=rate)
