import numpy as np
import pytest
from scipy.special import softmax

from auricle_training.learn import ridge
from auricle_training.learn.calibrate import fit_temperature, usual_limit


def test_calibration_finds_the_temperature_that_made_the_labels():
    random = np.random.default_rng(0)
    logits = random.normal(0, 5, (5000, 4))
    targets = random.multinomial(1, softmax(logits / 2.5, axis=1))
    assert fit_temperature(logits, targets, exclusive=True) == pytest.approx(2.5, rel=0.05)


def test_about_one_new_clip_in_twenty_is_unfamiliar():
    random = np.random.default_rng(0)
    limits = [usual_limit(list(random.random(99))) for _ in range(300)]
    assert 1 - np.mean(limits) == pytest.approx(0.05, abs=0.005)


def test_ridge_solves_the_weighted_least_squares_problem():
    random = np.random.default_rng(0)
    features = random.normal(3, 2, (1500, 20)).astype(np.float32)
    targets, weights = random.random((1500, 3), np.float32), random.random(1500, np.float32)
    centre, scale = ridge.moments(features)

    weight, bias = ridge.fit(features, centre, scale, targets, weights)

    root = np.sqrt(weights)[:, None]
    design = np.vstack(
        [np.c_[(features - centre) * scale, np.ones(1500)] * root, np.eye(20, 21) * 6**0.5]
    )
    expected = np.linalg.lstsq(design, np.vstack([targets * root, np.zeros((20, 3))]))[0]
    np.testing.assert_allclose(np.c_[weight, bias].T, expected, atol=1e-5)
