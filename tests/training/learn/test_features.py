import os
from pathlib import Path

import numpy as np
import pytest

from auricle.engine.engine import Engine
from auricle_training.learn import features
from auricle_training.learn.features import Features
from tests.damage import DAMAGE
from tests.makers import noise, random_task
from tests.training.sounds import BEEPS, beep, write


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache of features, beside the graphs that are compiled already."""
    (graphs := Path(os.environ["AURICLE_CACHE"]) / "graphs").mkdir(exist_ok=True)
    (folder := tmp_path / "cache").mkdir()
    (folder / "graphs").symlink_to(graphs)
    monkeypatch.setenv("AURICLE_CACHE", str(folder))
    return folder / "features.sqlite"


@pytest.fixture
def computed(cache, monkeypatch):
    """Grows by one for each window that goes through a backbone."""
    seen, real = [], Engine._pass

    def counted(engine, branch, windows, ticket):
        seen.extend(windows)
        return real(engine, branch, windows, ticket)

    monkeypatch.setattr(Engine, "_pass", counted)
    return seen


@pytest.fixture
def fetch(engine, backbone, computed):
    """The features of noises, and how many of them were computed."""

    def fetch(seeds, file=None):
        file = file or random_task(backbone, kind="linear", profile=backbone.profile("default"))
        before, windows = len(computed), (noise(seed=seed) for seed in seeds)
        rows = list(Features(engine).of(file.manifest.branches[0], file.learned[0], windows))
        return np.stack(rows), len(computed) - before

    return fetch


@pytest.mark.parametrize("mixed", [False, True], ids=["alone", "with negatives"])
def test_adding_a_clip_computes_only_its_features(run, folder, computed, tmp_path, mixed):
    negatives = (write(tmp_path / "other.wav", noise(4)),) if mixed else ()
    run(data := folder(BEEPS), method="linear", negatives=negatives)
    write(data / "high/00.wav", beep(3000)(999))
    computed.clear()

    run(data, method="linear", negatives=negatives)

    assert len(computed) == (4 if mixed else 2)  # itself, a crop, and its two mixes


def test_another_adapter_gets_features_of_its_own(fetch, backbone):
    one, other = (
        random_task(backbone, seed=x, profile=backbone.profile("default")) for x in (0, 1)
    )
    assert [fetch([0], file)[1] for file in (one, other, one)] == [1, 1, 0]


def test_the_oldest_features_make_room(fetch, cache, monkeypatch):
    monkeypatch.setattr(features, "CACHE_BYTES", limit := 100 * fetch([0])[0].nbytes)
    fetch(range(260))
    assert cache.stat().st_size < 2 * limit  # one batch goes in before others go out
    assert (fetch([259])[1], fetch([0])[1]) == (0, 1)


@pytest.mark.parametrize("kept", [0, 4096], ids=["its header", "its rows"])
def test_a_damaged_cache_is_started_again(fetch, cache, kept):
    expected, _ = fetch(range(3))
    cache.write_bytes(cache.read_bytes()[:kept].ljust(cache.stat().st_size, b"x"))

    np.testing.assert_array_equal(fetch(range(3))[0], expected)
    fetch(range(3))
    assert fetch(range(3))[1] == 0


@pytest.mark.parametrize("damage", DAMAGE)
def test_features_are_the_same_whatever_befalls_the_cache(fetch, cache, damage):
    expected, _ = fetch(range(8))
    DAMAGE[damage](cache)
    np.testing.assert_array_equal(fetch(range(8))[0], expected)


def test_a_value_that_has_changed_in_a_sound_database_is_computed_again(fetch, cache):
    expected, _ = fetch(range(3))
    cache.write_bytes(cache.read_bytes().replace(expected[1, :4].tobytes(), bytes(16)))
    found, computed = fetch(range(3))
    np.testing.assert_array_equal(found, expected)
    assert (computed, fetch(range(3))[1]) == (1, 0)


def test_a_run_goes_on_without_a_cache_that_cannot_be_written(fetch, cache):
    cache.mkdir()
    assert [fetch([0])[1] for _ in range(2)] == [1, 1]
