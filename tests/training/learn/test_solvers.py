import numpy as np
import pytest
import torch
from scipy.stats import zscore

from auricle_training.learn import ridge
from auricle_training.learn.network.muon import Muon


@pytest.mark.parametrize("count", [1500, 1100], ids=["over features", "over rows"])
def test_ridge_solves_the_weighted_least_squares_problem(count, monkeypatch):
    monkeypatch.setattr(ridge, "_VARIANCE_FLOOR", 0)
    random, width = np.random.default_rng(0), 20 if count == 1500 else 1200
    features = random.normal(3, 2, (count, width)).astype(np.float32)
    targets, weights = random.random((count, 3), np.float32), 0.5 + random.random(count, np.float32)
    rows, kept = np.arange(count), random.random(count) < 0.8
    z = ridge.Standardised([features], rows)

    weight, bias = ridge.Ridge(z, rows, targets, weights).fit(kept)

    root = np.sqrt(weights[kept])[:, None]
    design = np.c_[zscore(features) / width**0.5, np.ones(count)][kept] * root
    design = np.vstack([design, np.eye(width + 1) * ridge.PENALTY**0.5])
    wanted = np.vstack([targets[kept] * root, np.zeros((width + 1, 3))])
    expected = np.linalg.lstsq(design, wanted)[0]
    np.testing.assert_allclose(np.c_[weight * width**0.5, bias].T, expected, atol=1e-3)


def test_a_feature_that_barely_varies_is_not_scaled_up_to_the_others():
    features = np.random.default_rng(0).normal(0, [10, 20, 0.03], (500, 3)).astype(np.float32)
    spreads = ridge.Standardised([features], rows := np.arange(500))[rows].std(0)
    np.testing.assert_allclose(spreads, [1, 1, 0], atol=0.03)


def test_a_blind_ridge_scores_both_rows_of_a_pair_alike():
    random = np.random.default_rng(0)
    features = random.normal(size=(60, 40)).astype(np.float32)
    features[30:] = features[:30] + random.normal(size=40)
    rows, targets = np.arange(60), np.eye(2, dtype=np.float32)[np.arange(60) // 30]
    z = ridge.Standardised([features], rows)

    def gap(fitted):
        weight, _ = ridge.Ridge(fitted, rows, targets, ridge.balance(targets)).fit(rows >= 0)
        return np.abs((z[rows[30:]] - z[rows[:30]]) @ weight.T).max()

    assert gap(z) > 0.9
    assert gap(z.blind_to(rows[:30], rows[30:])) < 1e-3


@pytest.mark.parametrize("shape", [(24, 8), (8, 24)])
def test_muon_in_float32_takes_pytorchs_steps(shape):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = (torch.nn.Parameter(start.clone()) for _ in range(2))
    muon = Muon({"params": [ours], "lr": 0.01}, 0.5, torch.float32)
    reference = torch.optim.Muon([theirs], 0.01, 0.5, adjust_lr_fn="match_rms_adamw")
    for _ in range(5):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.clone()
        muon.step()
        reference.step()

    assert (ours - theirs).norm() < 0.03 * (theirs - start).norm()  # PyTorch's rounds to bf16
