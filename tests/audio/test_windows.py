import numpy as np
import pytest

from auricle.audio.windows import Window, windows
from tests.makers import noise, tone


def spans(length, size=1000):
    return [(w.start, w.end) for w in windows([noise(length / 16_000)], size)]


@pytest.mark.parametrize(
    ("length", "expected"),
    [
        (0, []),
        (10, [(0, 10)]),
        (1000, [(0, 1000)]),
        (1050, [(0, 1050)]),
        (1051, [(0, 1000), (51, 1051)]),
        (2000, [(0, 1000), (1000, 2000)]),
        (2050, [(0, 1000), (1000, 2050)]),
        (2500, [(0, 1000), (1000, 2000), (1500, 2500)]),
    ],
)
def test_a_tail_makes_a_window_only_when_over_a_twentieth(length, expected):
    assert spans(length) == expected


def test_every_sample_but_a_short_tail_reaches_the_backbone():
    for length in range(1, 450):
        cuts = list(windows([np.arange(length, dtype=np.float32)], 100))
        assert len(np.unique(np.concatenate([w.samples for w in cuts]))) >= length - 5
        assert {len(w.samples) for w in cuts} == {min(length, 100)}
        assert {i for w in cuts for i in range(w.start, w.end)} == set(range(length))


@pytest.mark.parametrize("at", [5, 1035])
def test_a_click_at_either_end_survives_a_short_tail(at):
    samples = np.zeros(1040, np.float32)
    samples[at] = 1
    (window,) = windows([samples], 1000)
    assert window.samples.max() == 1


@pytest.mark.parametrize("length", [700, 3000, 3030, 3500])
def test_block_sizes_do_not_change_the_windows(length):
    samples = noise(length / 16_000)
    whole = [(w.start, w.end, w.samples.tobytes()) for w in windows([samples], 1000)]
    for seed in range(20):
        edges = np.sort(np.random.default_rng(seed).integers(0, length, seed * 3))
        cuts = windows(np.split(samples, [0, *edges, length]), 1000)
        assert [(w.start, w.end, w.samples.tobytes()) for w in cuts] == whole


def test_power_is_the_variance_whatever_the_offset():
    assert Window.of(tone(440) + 0.3).power == pytest.approx(tone(440).var(), rel=1e-4)


def test_only_a_constant_is_silent():
    assert Window.of(np.zeros(1000, np.float32)).silent
    assert Window.of(np.full(1000, 0.3, np.float32)).silent
    assert not Window.of(noise(level=1e-7)).silent


def test_a_short_burst_is_as_loud_as_a_long_one():
    burst = np.r_[tone(1000, 0.05), np.zeros(15_200, np.float32)]
    assert Window.of(burst).loudness == pytest.approx(Window.of(tone(1000)).loudness, rel=0.05)
