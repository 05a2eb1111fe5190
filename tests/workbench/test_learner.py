import numpy as np
import pytest

from auricle import Local
from auricle.errors import BadRequest
from auricle_workbench.index import Index
from auricle_workbench.learn import Learner
from auricle_workbench.learn.task import detected_score
from auricle_workbench.learn.taught import Answers, Taught
from auricle_workbench.learn.windows import Windows
from auricle_workbench.spans import Decision, Span
from tests.training.sounds import write
from tests.workbench.beeps import example, held, planted


class Review:
    def __init__(self, folder, backbone):
        self.files, self.truth = planted(folder / "recordings", 4)
        self.index = Index.open(self.files, folder / "index", backbone=str(backbone.folder))
        self.learner = Learner(self.index)
        self.first = Decision(example(folder / "low.wav", "low"), "low", "low")

    def answered(self, decisions, ask, count, label="low"):
        decisions = list(decisions)
        while count and (hits := ask(decisions, label, min(count, 4))):
            for hit in hits:
                said = label if held(hit.span, self.truth) == label else None
                decisions.append(Decision(hit.span, label, said, hit.stratum))
            count -= len(hits)
        return decisions


@pytest.fixture(scope="module")
def review(whisper, tmp_path_factory):
    return Review(tmp_path_factory.mktemp("review"), whisper)


@pytest.fixture(scope="module")
def taught(review):
    return review.answered([review.first], review.learner.offer, 16)


@pytest.fixture(scope="module")
def local(whisper, tmp_path_factory):
    return Local(tmp_path_factory.mktemp("store"), backbone=str(whisper.folder))


def events(local, file, paths, **options):
    local.publish(file.to_bytes())
    found = ((x, local.detect(x, file.manifest.task, **options).events) for x in paths)
    return {Span(path, x.start_s, x.end_s): x for path, each in found for x in each}


def test_one_example_is_enough_to_offer_its_like(review):
    hits = review.learner.offer([review.first], "low", 4)
    assert [held(hit.span, review.truth) for hit in hits] == ["low"] * 4


def test_no_moment_is_offered_twice(review, taught):
    spans = [x.span for x in taught] + [x.span for x in review.learner.best(taught, "low", 500)]
    assert len(spans) > 80
    assert all(sum(map(span.overlaps, spans)) == 1 for span in spans)


def test_undoing_gives_the_earlier_hits_again(review, taught):
    before = review.learner.offer(taught[:5], "low", 8)
    assert review.learner.offer(taught, "low", 8) != before
    assert review.learner.offer(taught[:5], "low", 8) == before


def test_the_task_finds_the_sound_in_other_recordings(review, taught, local, tmp_path):
    files, truth = planted(tmp_path, 2, seed=9)
    file = review.learner.task(taught, "low", {"low": 0.5})
    found = [held(span, truth) for span in events(local, file, files)]
    assert found == [name for name in truth.values() if name == "low"]
    assert local.classify(example(tmp_path / "high.wav", "high", 1).file, "low").status != "ok"


def test_a_moment_is_measured_at_the_score_that_detect_gives_it(review, taught, local):
    found = events(local, review.learner.task(taught, "low", {"low": 0.5}), review.files)
    hits = review.learner.best(taught, "low", 500)
    pairs = [(x.span, found[y].score) for x in hits for y in found if held(x.span, {y: "low"})]
    pairs = [(x, score) for x, score in pairs if held(x, review.truth) == "low"]
    assert pairs
    windows = Windows(review.index)
    line = Taught(review.index, windows, "low", Answers.of(taught, "low")).fitted.line
    for span, score in pairs:
        assert detected_score(review.index, windows, line, span) == pytest.approx(score, abs=0.005)


def test_the_fair_sample_measures_and_is_not_learnt(review, taught):
    learner = review.learner
    assert learner.estimate(taught, "low") is None
    sampled = review.answered(taught, learner.sample, 24)
    tasks = [learner.task(x, "low", {"low": 0.5}).to_bytes() for x in (taught, sampled)]
    assert tasks[0] == tasks[1]

    def at_suggested(decisions):
        estimate = learner.estimate(decisions, "low")
        return next(x for x in estimate.points if x.threshold == estimate.suggested)

    point = at_suggested(sampled)
    assert point.precision.low < 0.9 < point.precision.value
    assert point.recall.low < 0.9 < point.recall.value
    # Had the user meant the high beeps, the same task would be of no use.
    meant = {x: "low" if held(x.span, review.truth) == "high" else None for x in sampled}
    others = [Decision(x.span, "low", meant[x], x.stratum) for x in sampled if x.stratum]
    assert at_suggested(taught + others).precision.value < 0.2


def test_a_second_label_changes_no_score_of_the_first(review, taught, local, tmp_path):
    high = Decision(example(tmp_path / "high.wav", "high"), "high", "high")
    both = review.answered([*taught, high], review.learner.offer, 16, "high")
    alone = events(local, review.learner.task(both, "one", {"low": 0.5}), review.files[:1])
    file = review.learner.task(both, "two", {"low": 0.5, "high": 0.5})
    joined = events(local, file, review.files[:1])
    assert all(held(span, review.truth) == event.label for span, event in joined.items())
    assert {x.label for x in joined.values()} == {"low", "high"}
    lows = [x.score for x in joined.values() if x.label == "low"]
    assert lows == pytest.approx([x.score for x in alone.values()], abs=1e-3)


def test_what_each_kind_of_decision_says_of_a_label(tmp_path):
    spans = [Span(tmp_path, at, at + 1) for at in range(6)]
    said = [("a", "a"), ("a", None), ("b", None), ("b", "b"), ("", None), ("b", "a")]
    decisions = [Decision(span, *each) for span, each in zip(spans, said, strict=True)]
    decisions.append(Decision(spans[0], "b", "b"))  # both at once
    assert Answers.of(decisions, "a") == ((spans[0], spans[5]), (spans[1], spans[3], spans[4]))


def test_a_silent_example_and_a_bad_threshold_are_refused(review, tmp_path):
    silent = Span(write(tmp_path / "silent.wav", np.zeros(8000)), 0, np.inf)
    with pytest.raises(BadRequest, match="holds any sound"):
        review.learner.offer([Decision(silent, "x", "x")], "x", 1)
    with pytest.raises(BadRequest, match="threshold"):
        review.learner.task([review.first], "low", {"low": 0})
