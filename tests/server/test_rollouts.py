from collections import Counter

import pytest

from auricle.errors import BadRequest, Conflict, NotFound
from tests.makers import random_task, tone, wav
from tests.servers import ADMIN, wait_until

CLIP = wav(tone(440))


@pytest.fixture
def task(request, client, backbone):
    """Version 1 is live. Version 2 always agrees with it, and version 3 never does."""
    name = f"rollouts.t{abs(hash(request.node.name))}"
    client.publish(random_task(backbone, "first").to_bytes(), name)
    client.publish(random_task(backbone, "same").to_bytes(), name, live=False)
    client.publish(random_task(backbone, labels="xyz").to_bytes(), name, live=False)
    return name


def answering(client, task, requests):
    return Counter(client.classify(CLIP, task).version for _ in range(requests))


def settled(client, task, requests):
    def counts():
        found = client.task(task).rollout.agreement
        return found.compared + found.dropped == requests and found

    return wait_until(counts)


def test_a_canary_answers_its_share_until_it_is_stopped(client, task):
    assert answering(client, task, 3) == {1: 3}
    client.start_rollout(task, 3, "canary", 0.25)
    assert 3 <= answering(client, task, 100)[3] <= 50
    assert {client.classify(CLIP, task, version=1).version for _ in range(30)} == {1}
    assert client.stop_rollout(task).rollout is None
    assert answering(client, task, 30) == {1: 30}


@pytest.mark.parametrize(("mode", "answers"), [("shadow", {1}), ("canary", {2, 3})])
def test_agreement_is_counted_for_each_candidate(client, task, mode, answers):
    seen = set()
    for version, agrees in [(2, True), (3, False)]:
        client.start_rollout(task, version, mode, 1)
        seen |= set(answering(client, task, 3))
        counts = settled(client, task, 3)
        assert counts.compared and counts.agreed == counts.compared * agrees
    assert seen == answers
    promoted = client.make_live(task, 3)
    assert (promoted.version, promoted.previous, promoted.rollout) == (3, 1, None)


def test_audio_too_large_to_copy_is_not_shadowed(client, task):
    client.start_rollout(task, 2, "shadow", 1)
    client.classify(wav(tone(440, 6, 384_000), 384_000), task)
    assert settled(client, task, 1).dropped == 1


@pytest.mark.parametrize(
    ("plan", "error"),
    [
        ((1, "canary", 0.5), BadRequest),
        ((9, "canary", 0.5), NotFound),
        ((2, "canary", 10), BadRequest),
        ((2, "other", 0.5), BadRequest),
    ],
)
def test_a_bad_rollout_is_refused(client, task, plan, error):
    with pytest.raises(error):
        client.start_rollout(task, *plan)


def test_the_second_of_two_operators_with_one_etag_gets_412(http, client, task):
    headers = ADMIN | {"If-Match": http.get(f"/tasks/{task}").headers["ETag"]}
    first = http.put(f"/tasks/{task}/live", json={"version": 2}, headers=headers)
    second = http.put(f"/tasks/{task}/live", json={"version": 3}, headers=headers)
    assert (first.headers["ETag"], second.status_code) == ('"4"', 412)
    assert http.delete(f"/tasks/{task}", headers=ADMIN | {"If-Match": "x"}).status_code == 422
    with pytest.raises(Conflict, match="revision 4, not 0"):
        client.publish(client.download(task, 1), task, revision=0)
    assert client.task(task).version == 2


def test_a_publish_says_how_the_labels_changed(client, task, backbone):
    assert (
        client.publish(random_task(backbone, labels="cba").to_bytes(), task).labels_changed is None
    )
    change = client.publish(random_task(backbone, labels="abd").to_bytes(), task).labels_changed
    assert (change.added, change.removed) == (["d"], ["c"])


def test_a_form_can_hold_a_version_back_and_a_mistyped_one_is_refused(http, client, task):
    def publish(**form):
        file = {"file": client.download(task, 2)}
        return http.post("/tasks", files=file, data={"task": task} | form, headers=ADMIN)

    assert publish(lvie="false").status_code == 422
    assert publish(live="false").json()["live"] is False
    assert client.task(task).version == 1


def test_a_long_log_is_read_whole_across_pages(client, task):
    for turn in range(100):
        client.make_live(task, 2 - turn % 2)
    assert [entry.revision for entry in client.log(task)] == list(range(1, 104))


def test_swaps_do_not_fill_the_cache(http, client, task, backbone):
    def cached():
        return next(
            line
            for line in http.get("/metrics").text.split("\n")
            if line.startswith("auricle_cache_bytes")
        )

    client.publish(random_task(backbone, "fill", 100).to_bytes(), task)
    before = cached()
    client.publish(random_task(backbone, "fill", 101).to_bytes(), task)
    assert cached() == before
