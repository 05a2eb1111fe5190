import pytest

from auricle_server.request.pace import Pace


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 100.0

        def monotonic(self):
            return self.now

    monkeypatch.setattr("auricle_server.request.pace.time", clock := Clock())
    return clock


def work(pace, clock, messages, audio_s, each_s):
    """Each message is there when it is asked for, as when they wait in TCP's buffers."""
    for _ in range(messages):
        pace.take(audio_s, clock.now)
        clock.now += each_s


def test_lag_counts_the_audio_that_the_server_has_not_yet_read(clock):
    work(pace := Pace(), clock, 80, audio_s=0.1, each_s=0.6)
    assert pace.lag_s == pytest.approx(40.1)


def test_a_recording_that_is_sent_at_once_is_ahead_and_not_late(clock):
    work(pace := Pace(), clock, 3, audio_s=30, each_s=2)
    assert pace.behind_s == -54 and pace.lag_s == 0


def test_a_client_that_pauses_or_does_not_read_makes_no_lag(clock):
    work(pace := Pace(), clock, 1, audio_s=0.1, each_s=0.05)
    pace.caught_up()
    assert pace.flowing
    clock.now += 20
    assert pace.lag_s == 0 and not pace.flowing
    work(pace, clock, 1, audio_s=0.1, each_s=0.05)
    with pace.paused():
        clock.now += 20
        assert pace.lag_s == pytest.approx(0.05)
    assert pace.lag_s == pytest.approx(0.05)
