import pytest

from tests.makers import scene
from tests.training.sounds import annotate, beep


@pytest.mark.parametrize(
    ("seconds", "options", "window_s"),
    [
        (2.5, {}, 3),
        (7, {}, 5),
        (10, {}, 5),
        (10, {"window_s": 10}, 10),
        (10, {"profile": "paper"}, 10),
    ],
)
def test_a_window_holds_a_clip_of_up_to_five_seconds(plan, folder, seconds, options, window_s):
    clips = folder({str(hz): beep(hz, seconds=seconds) for hz in (300, 3000)}, 2)
    assert plan(clips, **options).branches[0].front_end.window_s == window_s


def test_a_long_annotated_event_gets_a_window_with_room_for_it(plan, tmp_path):
    calls = scene(40, (700, 5, 12), (700, 25, 32))
    annotate(tmp_path / "recordings/a.wav", calls, [(5, 12, "call"), (25, 32, "call")])
    assert plan(tmp_path / "recordings").branches[0].front_end.window_s == 10
