from contextlib import ExitStack

import pytest

from auricle.errors import Busy
from auricle_server.request.admission import Admission


def test_a_busy_task_leaves_room_for_the_others():
    admission = Admission(16)
    with ExitStack() as held:
        with pytest.raises(Busy, match="This task's share"):
            for _ in range(16):
                held.enter_context(admission.place("busy"))
        assert admission.taken == 12
        for task in "abcd":
            held.enter_context(admission.place(task))
        with pytest.raises(Busy, match="The queue of 16"):
            held.enter_context(admission.place("e"))
    assert admission.taken == 0
