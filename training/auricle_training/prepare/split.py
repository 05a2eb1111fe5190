"""Divides clips into training, validation and test sets, with related clips on one side."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from auricle.audio.front_end import Floats
from auricle_training.data.clips import Clip
from auricle_training.prepare.examples import Indices

_SAME_RECORDING = 0.95  # the cosine between fingerprints


@dataclass(frozen=True)
class Sides:
    train: Indices
    validation: Indices  # calibrates the scores
    test: Indices
    groups: Indices  # each clip's; related clips share one
    description: str

    @property
    def measured(self) -> Indices:
        """The clips that a task's figures come from."""
        return self.test if len(self.test) else self.validation


def split(
    clips: Sequence[Clip], fingerprints: Floats, test_fold: int | None, seed: int, *, validate: bool
) -> Sides:
    groups = related(clips, fingerprints)
    test = np.array([clip.split == "test" for clip in clips])
    free = ~np.isin(groups, groups[test])
    validation = free & np.array([clip.split == "validation" for clip in clips]) & validate
    how = "the data's own"
    if validate and not validation.any():
        # With a test set to report on, validation only has to calibrate, so it can be smaller.
        validation = _hold_out(clips, groups, free, 0.1 if test.any() else 0.2, seed)
        how = "held out by group"
    train = free & ~np.isin(groups, groups[validation])
    parts = [f"{train.sum()} clips to train on"]
    if validate:
        parts.append(f"{validation.sum()} for validation ({how})")
    if test.any():
        origin = "the data's own" if test_fold is None else f"fold {test_fold}"
        parts.append(f"{test.sum()} to test on ({origin})")
    if leaks := (~(train | validation | test)).sum():
        parts.append(f"{leaks} left out for sharing a recording or group with a held-out clip")
    train_at, validation_at, test_at = map(np.flatnonzero, (train, validation, test))
    return Sides(train_at, validation_at, test_at, groups, ", ".join(parts))


def related(clips: Sequence[Clip], fingerprints: Floats) -> Indices:
    """Numbers the groups that a shared file, a shared group name or the same sound joins."""
    first: dict[Hashable, int] = {}
    pairs = [
        (index, first.setdefault(key, index))
        for index, clip in enumerate(clips)
        for key in (clip.path.resolve(), clip.group)
        if key is not None
    ]
    for start in range(0, len(clips), 256):
        alike = fingerprints[start : start + 256] @ fingerprints[: start + 256].T > _SAME_RECORDING
        pairs += [(start + i, int(row.argmax())) for i, row in enumerate(alike) if row.any()]
    links = coo_array((np.ones(len(pairs)), np.array(pairs).T), shape=(len(clips), len(clips)))
    return connected_components(links, directed=False)[1]


def _hold_out(
    clips: Sequence[Clip], groups: Indices, free: np.ndarray, share: float, seed: int
) -> np.ndarray:
    """Takes whole groups until each label has its share, but never half of a label's clips."""
    members = defaultdict(list)
    for index in np.flatnonzero(free).tolist():
        members[groups[index]].append(index)
    totals = Counter(label for clip in compress(clips, free) for label in clip.labels)

    def lot(indices: list[int]) -> bytes:  # by name, so that adding clips moves few across
        clip = clips[indices[0]]
        return hashlib.sha256(ascii((seed, clip.group or clip.path.name)).encode()).digest()

    held, taken = np.zeros(len(clips), bool), Counter[str]()
    # The second round takes larger groups, for labels that the first left with nothing.
    for quota, most in (share, 1.25 * share), (1e-9, 0.499):
        for indices in sorted(members.values(), key=lot):
            counts = Counter(label for index in indices for label in clips[index].labels)
            wanted = any(taken[label] < quota * totals[label] for label in counts)
            if wanted and all(taken[x] + n <= most * totals[x] for x, n in counts.items()):
                held[indices] = True
                taken += counts
    return held
