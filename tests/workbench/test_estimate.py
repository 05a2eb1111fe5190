from itertools import islice

import numpy as np
import pytest
from scipy.special import expit

from auricle_workbench.learn.estimate import draw, estimate, ranks_of


def population(random, moments, share):
    """Each moment's truth and score, and a ranking that follows the scores only roughly."""
    yes = random.random(moments) < share
    logits = np.where(yes, 1.5, -5.5) + random.normal(0, 1.8, moments)
    return yes, expit(logits), np.argsort(-logits - random.normal(0, 0.5, moments))


@pytest.mark.parametrize(("moments", "share"), [(2000, 0.03), (100_000, 0.005), (500, 0.5)])
def test_the_intervals_hold_the_truth(moments, share, monkeypatch):
    monkeypatch.setattr("auricle_workbench.learn.estimate.THRESHOLDS", [0.5])
    random, inside, errors = np.random.default_rng(0), [], []
    for _ in range(60):
        yes, scores, ranked = population(random, moments, share)
        found = scores >= 0.5
        drawn = islice(draw(ranked, np.ones(moments, bool), found.sum(), []), 60)
        windows, strata = map(list, zip(*drawn, strict=True))
        (point,) = estimate(list(map(ranks_of, strata)), yes[windows], scores[windows]).points
        pairs = (point.precision, yes[found].mean()), (point.recall, found[yes].mean())
        inside.append([said.low <= real <= said.high for said, real in pairs])
        errors.append([said.value - real for said, real in pairs])
    assert np.mean(inside, 0).min() >= 0.9
    # Most samples meet none of a rare sound's deepest misses, so recall comes out a little high.
    assert np.abs(np.mean(errors, 0)).max() < 0.06


def test_stopping_and_going_on_draws_the_same_sample():
    ranked, free, answered = np.arange(3000), np.ones(3000, bool), []
    at_once = list(islice(draw(ranked, free, 50, []), 30))
    for expected in at_once:
        window, stratum = next(draw(ranked, free, 50, answered))
        assert (window, stratum) == expected and window in ranks_of(stratum)
        free[window] = False
        answered.append(ranks_of(stratum))


def test_a_sample_with_no_yes_claims_no_recall():
    said = estimate([range(16)] * 10, np.zeros(10, bool), np.full(10, 0.3))
    assert said.suggested == 0.5 and all(point.recall is None for point in said.points)
    assert {x.precision and x.precision.value for x in said.points} == {0, None}


@pytest.mark.parametrize("text", ["", "yes", "ranks 9 to 3", "ranks 1 to", "ranks 1 to 1e9"])
def test_a_stratum_that_was_edited_is_passed_over(text):
    assert ranks_of(text) is None
