"""Divides clips into folds and a test set, with related clips on one side of every division."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from auricle.audio.front_end import Floats
from auricle_training.data.clips import Clip
from auricle_training.prepare.examples import Indices, Mask

FOLDS = 5
_SAME_RECORDING = 0.95  # the cosine between fingerprints


@dataclass(frozen=True)
class Sides:
    """Each field has a value for each clip."""

    fold: Indices  # -1 for a clip that is not learnt
    test: Mask
    checkable: Mask  # its labels can be learnt from the other folds
    groups: Indices  # related clips share one
    description: str

    @property
    def train(self) -> Mask:
        return self.fold >= 0


def split(clips: Sequence[Clip], fingerprints: Floats, seed: int, unlearnt: Mask) -> Sides:
    """`unlearnt` marks clips that can only test, and that no other clip need be kept apart from."""
    groups = related(clips, fingerprints)
    test = np.array([clip.split == "test" for clip in clips])
    train = ~np.isin(groups, groups[test]) & ~unlearnt
    test |= unlearnt
    fold = _folds(clips, groups, train, seed)
    homes = defaultdict(set)
    for index in np.flatnonzero(train).tolist():
        for label in clips[index].labels:
            homes[label].add(fold[index])
    checkable = train & [all(len(homes[label]) > 1 for label in clip.labels) for clip in clips]
    parts = [f"{train.sum()} clips to learn from"]
    if test.any():
        parts.append(f"{test.sum()} to test on")
    if leaks := (~(train | test)).sum():
        parts.append(f"{leaks} left out for sharing a recording or group with a test clip")
    return Sides(fold, test, checkable, groups, ", ".join(parts))


def related(clips: Sequence[Clip], fingerprints: Floats) -> Indices:
    """Numbers the groups that a shared file, a shared group name or the same sound joins."""
    first: dict[Hashable, int] = {}
    files = {path: path.resolve() for path in {clip.path for clip in clips}}
    pairs = [
        (index, first.setdefault(key, index))
        for index, clip in enumerate(clips)
        for key in (files[clip.path], clip.group)
        if key is not None
    ]
    groups = _joined(np.arange(len(clips)), *np.array(pairs).T)
    for start in range(0, len(clips), 256):
        alike = fingerprints[start : start + 256] @ fingerprints[: start + 256].T > _SAME_RECORDING
        later, earlier = np.nonzero(alike)
        groups = _joined(groups, start + later, earlier)
    return groups


def _joined(groups: Indices, ones: Indices, others: Indices) -> Indices:
    links = coo_array((np.ones(len(ones)), (groups[ones], groups[others])), (len(groups),) * 2)
    return connected_components(links, directed=False)[1][groups]


def _folds(clips: Sequence[Clip], groups: Indices, train: Mask, seed: int) -> Indices:
    """Gives each group to the fold that has the least of its labels. The rarest labels go first.

    Fold 0 is all that a trained network is checked on, so it wins ties, and has the data's own
    validation clips.
    """
    members = defaultdict(list)
    for index in np.flatnonzero(train).tolist():
        members[groups[index]].append(index)
    counts = {
        g: Counter(x for i in at for x in clips[i].labels or [""]) for g, at in members.items()
    }
    totals, holders = Counter[str](), Counter[str]()
    for count in counts.values():
        totals.update(count)
        holders.update(count.keys())

    def chosen(group: int) -> bool:
        return any(clips[index].split == "validation" for index in members[group])

    def turn(group: int) -> tuple[bool, int, bytes]:
        clip = clips[members[group][0]]
        lot = hashlib.sha256(ascii((seed, clip.group or clip.path.name)).encode()).digest()
        return not chosen(group), min(holders[label] for label in counts[group]), lot

    fold, taken = np.full(len(clips), -1), [Counter[str]() for _ in range(FOLDS)]
    for group in sorted(members, key=turn):
        count = counts[group]
        load = [sum(n * held[x] / totals[x] ** 2 for x, n in count.items()) for held in taken]
        if min(holders[label] for label in count) == 1 and len(members) > 1:
            load[0] = np.inf  # no other group could teach its label
        best = 0 if chosen(group) else int(np.argmin(load))
        fold[members[group]] = best
        taken[best].update(count)
    return fold
