"""The routes and the store, against a model of one task."""

from itertools import count

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from auricle.errors import BadRequest, Conflict, NotFound
from auricle.store.store import Store
from tests.makers import random_task, tone, wav

CLIP = wav(tone(440))
VERSIONS = st.integers(1, 5)
STALE = st.sampled_from([False, False, False, True])


class OneTask(RuleBasedStateMachine):
    def __init__(self, client, folder, files, task):
        super().__init__()
        self.client, self.folder, self.files, self.task = client, folder, files, task
        self.stored, self.last, self.events = {}, 0, []  # stored: version -> file
        self.live = self.current = self.previous = self.rollout = None

    def write(self, call, stale, refusal=None):
        """The reply, or False if the write was rightly refused."""
        if not (stale or refusal):
            return call(revision=len(self.events)) or True
        with pytest.raises(tuple(filter(None, [stale and Conflict, refusal]))):
            call(revision=len(self.events) + stale)
        return False

    def serve(self, version, event):
        if version != self.current:
            self.previous, self.current = self.current, version
        self.live, self.rollout = version, None
        self.events.append(event)

    def missing(self, version):
        return NotFound if self.live is None or version not in self.stored else None

    @rule(file=st.integers(0, 2), live=st.booleans(), stale=STALE)
    def publish(self, file, live, stale):
        def call(revision):
            return self.client.publish(self.files[file], self.task, live=live, revision=revision)

        if not (reply := self.write(call, stale, None if live or self.live else BadRequest)):
            return
        same = [n for n in (self.live, None if live else self.last) if self.stored.get(n) == file]
        assert (reply.version, reply.created) == (
            (same[0], False) if same else (self.last + 1, True)
        )
        if not same:
            self.last += 1
            self.stored[self.last] = file
            self.serve(self.last, "published") if live else self.events.append("published")

    @rule(version=VERSIONS, stale=STALE)
    def make_live(self, version, stale):
        def call(revision):
            return self.client.make_live(self.task, version, revision=revision)

        if self.write(call, stale, self.missing(version)) and version != self.live:
            self.serve(version, "made_live")

    @rule(version=VERSIONS, mode=st.sampled_from(["canary", "shadow"]), stale=STALE)
    def start_rollout(self, version, mode, stale):
        def call(revision):
            return self.client.start_rollout(self.task, version, mode, 1, revision=revision)

        if self.write(call, stale, self.missing(version) or (version == self.live and BadRequest)):
            self.rollout = version, mode
            self.events.append("rollout_started")

    @rule(stale=STALE)
    def stop_rollout(self, stale):
        if (
            self.write(self.on_task("stop_rollout"), stale, self.missing(self.live))
            and self.rollout
        ):
            self.rollout = None
            self.events.append("rollout_stopped")

    @rule(stale=STALE)
    def delete(self, stale):
        if self.write(self.on_task("delete"), stale, self.missing(self.live)):
            self.live = self.rollout = None
            self.events.append("deleted")

    @rule(stale=STALE)
    def restore(self, stale):
        refusal = None if self.stored else NotFound
        if self.write(self.on_task("restore"), stale, refusal) and not self.live:
            self.serve(self.current, "restored")

    @rule(keep=st.integers(0, 2), stale=STALE)
    def prune(self, keep, stale):
        if not (
            reply := self.write(self.on_task("prune", keep), stale, not self.events and NotFound)
        ):
            return
        in_use = [self.live, self.rollout and self.rollout[0]]
        wanted = dict.fromkeys([self.previous, *reversed(self.stored)])
        idle = [n for n in wanted if n in self.stored and n not in in_use]
        assert reply.pruned == sorted(idle[keep:] if self.live else idle)
        for version in reply.pruned:
            del self.stored[version]
        self.events += ["pruned"] * bool(reply.pruned)

    def on_task(self, name, *arguments):
        return lambda revision: getattr(self.client, name)(self.task, *arguments, revision=revision)

    @invariant()
    def the_folder_holds_the_model_and_no_more(self):
        store = Store(self.folder)
        history = store.history(self.task)
        on_disk = {n: store.files.read(self.task, v) for n, v in history.versions.items()}
        assert on_disk == {n: self.files[file] for n, file in self.stored.items()}
        assert len(list(self.folder.glob(f"files/{self.task}/*"))) <= len(self.stored)

    @invariant()
    def the_routes_show_the_model(self):
        if self.events:
            assert [entry.event for entry in self.client.log(self.task)] == self.events
        if self.live is None:
            with pytest.raises(NotFound):
                self.client.classify(CLIP, self.task)
            return
        found = self.client.task(self.task)
        assert (found.version, [v.version for v in found.versions]) == (self.live, [*self.stored])
        assert (found.rollout and (found.rollout.version, found.rollout.mode)) == self.rollout
        answers = self.rollout[0] if self.rollout and self.rollout[1] == "canary" else self.live
        assert self.client.classify(CLIP, self.task).version == answers


def test_any_sequence_of_writes_matches_a_simple_model(soak, own_server, admin, backbone):
    files = [random_task(backbone, seed=seed, kind="linear").to_bytes() for seed in range(3)]
    runs = count()
    run_state_machine_as_test(
        lambda: OneTask(admin, own_server.store, files, f"run{next(runs)}"),
        settings=settings(
            max_examples=soak.size(12, 100),
            stateful_step_count=30,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
    print(f"\n  sequences that matched the model: {next(runs)}", end="")
