import array
import threading
import time
from itertools import islice, repeat

import numpy as np
import pytest
import torch

from auricle.audio.presets import fast_front_end
from auricle.errors import BadAudio, BadRequest, NotFound
from tests.makers import BEEPS, HIGH, LOW, random_task, scene, wav

TONES = (BEEPS[LOW], 0.9, 1.3), (BEEPS[HIGH], 4.4, 5.02)


def pcm(samples, rate=16_000):
    return wav(samples, rate)[44:]


def cut(data, size):
    return (data[i : i + size] for i in range(0, len(data), size))


def of(kind, messages):
    return [message for message in messages if message.type == kind]


@pytest.mark.parametrize(("rate", "channels"), [(16_000, 1), (44_100, 2)])
@pytest.mark.parametrize("size", [333, 8192, 10**7])
def test_a_stream_gives_the_files_events_for_any_chunk_size(listener, rate, channels, size):
    samples = np.stack([scene(5.02, *TONES, rate=rate, seed=n) for n in range(channels)], 1)
    expected = listener.detect(wav(samples, rate), "beeps").events
    chunks = cut(pcm(samples), size)
    messages = list(listener.stream(chunks, "beeps", sample_rate=rate, channels=channels))
    assert [e.label for e in expected] == [LOW, HIGH]
    assert [e.model_dump(exclude={"type", "task", "version"}) for e in of("event", messages)] == [
        e.model_dump() for e in expected
    ]
    windows = of("window", messages)
    assert [w.start_s for w in windows] == [n / 4 for n in range(18)] and windows[-1].end_s == 5.02


def test_a_long_event_is_told_once_while_it_goes_on_and_a_short_one_is_not(listener):
    samples = scene(24, (BEEPS[LOW], 4, 6.4), (BEEPS[HIGH], 8, 20))
    messages = list(listener.stream([pcm(samples)], "beeps", sample_rate=16_000))
    (told,), (_, whole) = of("warning", messages), of("event", messages)
    assert (told.code, told.event.label, told.event.start_s) == ("ongoing", HIGH, whole.start_s)
    assert of("window", messages[: messages.index(told)])[-1].end_s <= 12.5
    assert whole.end_s == pytest.approx(20, abs=0.1)


def test_floats_and_single_bytes_are_read_as_samples(listener):
    samples = np.frombuffer(data := pcm(scene(0.2, (700, 0.1, 0.2))), "<i2") / np.float32(2**15)
    ints = listener.stream(cut(data, 1), "beeps", sample_rate=16_000)
    floats = listener.stream([samples], "beeps", sample_rate=16_000, encoding="f32le")
    assert list(ints) == list(floats) != []


def test_results_come_while_the_stream_is_open_and_a_swap_shows(listener, beeps, backbone):
    listener.publish(beeps, "swapped")
    heard, messages = threading.Event(), []

    def chunks():
        yield pcm(scene(4, TONES[0]))
        assert heard.wait(60)
        other = random_task(backbone, front_end=fast_front_end(8000, 2))
        listener.publish(other.to_bytes(), "swapped")
        yield pcm(scene(3))

    for message in listener.stream(chunks(), "swapped", sample_rate=16_000):
        messages.append(message)
        if message.type == "window" and message.end_s == 4:
            heard.set()
    windows = [(w.version, w.start_s, w.end_s) for w in of("window", messages)]
    assert windows[-4:] == [(1, 3, 4), (2, 4, 6), (2, 4.5, 6.5), (2, 5, 7)]
    assert [(e.version, e.label) for e in of("event", messages) if e.version == 1] == [(1, LOW)]


@pytest.mark.parametrize("error", [BadAudio, OSError])
def test_an_event_in_progress_outlives_an_error(listener, error):
    def chunks():
        yield scene(4, (700, 3.5, 4))
        if error is OSError:
            raise OSError("unplugged")
        yield np.full(16_000, np.nan, np.float32)

    messages = []
    with pytest.raises(error):
        messages.extend(listener.stream(chunks(), "beeps", sample_rate=16_000, encoding="f32le"))
    assert messages[-1].label == LOW


def test_a_caller_who_leaves_does_not_wait_for_the_audio_already_sent(listener):
    messages = listener.stream(repeat(pcm(scene(30))), "beeps", sample_rate=16_000)
    assert len(list(islice(messages, 20))) == 20
    start = time.monotonic()
    messages.close()
    assert time.monotonic() - start < 5


def test_a_wrong_stream_is_told_the_cause(listener):
    def run(chunks=(bytes(4000),), task="beeps", sample_rate=16_000, **options):
        return list(listener.stream(chunks, task, sample_rate=sample_rate, **options))

    for error, cause, options in [
        (NotFound, "no task", {"task": "absent"}),
        (BadAudio, "1 channels at 16 Hz", {"sample_rate": 16}),
        (BadAudio, "header", {"chunks": [wav(scene(1))]}),
        (BadRequest, "encoding", {"encoding": "mp3"}),
        (BadRequest, "no channel 1", {"channel": 1}),
    ]:
        with pytest.raises(error, match=cause):
            run(**options)
    assert "nothing above 4000 Hz" in run(sample_rate=8000)[0].message
    assert run([]) == []


ARRAYS = {
    "float32": lambda x: np.array_split(x.astype("f4"), 7),
    "float64": lambda x: np.array_split(x.astype("f8"), 7),
    "big-endian": lambda x: [x.astype(">f4")],
    "int16": lambda x: np.array_split((x * 2**15).astype("i2"), 7),
    "int32": lambda x: [(x * 2**31).astype("i4")],
    "strided": lambda x: [x.repeat(2)[::2]],
    "array.array": lambda x: [array.array("f"), array.array("f", x)],
    "tensor": lambda x: torch.tensor(x).split(5000),
    "frames by channels": lambda x: np.array_split(np.stack([2 * x, 0 * x], 1), 7),
    "channels by frames": lambda x: np.array_split(np.stack([2 * x, 0 * x]), 7, axis=1),
    "alone": lambda x: x,
    "alone, with channels": lambda x: np.stack([2 * x, 0 * x]),
    "alone, in rows": lambda x: x.reshape(-1, 1600),
}


@pytest.mark.parametrize("form", ARRAYS)
def test_an_array_is_read_by_its_own_type_and_shape(listener, form):
    data = pcm(scene(2, TONES[0]))
    chunks = ARRAYS[form](np.frombuffer(data, "<i2") / 2**15)
    expected = list(listener.stream([data], "beeps", sample_rate=16_000))
    assert list(listener.stream(chunks, "beeps", sample_rate=16_000)) == expected != []


@pytest.mark.parametrize(
    ("chunks", "options", "cause"),
    [
        ([np.ones(800, "f4")], {"encoding": "s16le"}, "holds floats"),
        ([bytes(1600), np.ones(800, "f4")], {}, "holds floats"),
        ([np.ones((800, 2), "f4")], {"channels": 1}, r"shape \(800, 2\)"),
        ([np.ones((1, 1, 800), "f4")], {}, "shape"),
        ([np.ones(800, "i8")], {}, "type"),
        ([[0.5] * 800], {}, "list"),
    ],
)
def test_a_chunk_that_would_be_misread_is_refused(listener, chunks, options, cause):
    with pytest.raises(BadRequest, match=cause):
        list(listener.stream(chunks, "beeps", sample_rate=16_000, **options))


def test_each_of_several_tasks_gets_the_messages_that_it_gets_alone(listener, beeps, backbone):
    listener.publish(beeps, "twin")
    listener.publish(random_task(backbone, "slow", front_end=fast_front_end(8000, 3)).to_bytes())
    tasks, audio = ["beeps", "slow", "twin"], pcm(scene(5.02, *TONES, rate=22_050))

    def run(task, **options):
        return list(listener.stream([audio], task, sample_rate=22_050, **options))

    together = run(tasks, threshold={HIGH: 1})
    for task, threshold in zip(tasks, [{HIGH: 1}, None, {HIGH: 1}], strict=True):
        assert [x for x in together if x.task == task] == run(task, threshold=threshold)
    ends = [x.end_s for x in of("window", together)]
    assert np.diff(ends).min() > -0.3  # neither waits for the other's windows
    with pytest.raises(BadRequest, match="no label 'absent'"):
        run(tasks, threshold={"absent": 0.5})
