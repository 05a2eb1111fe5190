"""One data set in a study: its clips, cut down if asked, and the plan that all its trials share."""

import dataclasses
import hashlib
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from auricle.errors import BadData
from auricle_training.data.clips import Clip, DataSet, in_test_set
from auricle_training.options import Options
from auricle_training.plan import Plan, make_plan
from auricle_training.progress import Progress


class Subject:
    """`max_clips` caps the clips to learn from, and a tenth of it the data's validation split."""

    def __init__(
        self,
        name: str,
        data: DataSet,
        options: Options,
        max_clips: int | None,
        scratch: Path,
        progress: Progress,
    ) -> None:
        self.name, self.options, self._scratch, self._progress = name, options, scratch, progress
        clips = _capped(data.clips, options, max_clips) if max_clips else data.clips
        self._data = dataclasses.replace(data, clips=clips)

    @cached_property
    def identity(self) -> str:
        """Changes with the clips or the options, and decodes no audio."""
        key = hashlib.sha256(repr(dataclasses.replace(self.options, device="auto")).encode())
        for clip in self._data.clips:
            stat = clip.path.stat() if clip.path.exists() else None
            key.update(ascii((clip, stat and (stat.st_size, stat.st_mtime_ns))).encode())
        return key.hexdigest()

    @cached_property
    def plan(self) -> Plan:
        plan = make_plan(self._data, self.options, self._scratch, self._progress)
        sides = plan.sides
        if sides.test.any():
            return plan
        held = sides.fold == 0  # with no test set, one fold stands in for it
        if not (test := held & sides.checkable).any():
            raise BadData(f"No clip of {self.name} can be held out to measure on. Add recordings.")
        fold, kept = np.where(held, -1, sides.fold), sides.train & ~held
        description = f"{kept.sum()} clips to learn from, {test.sum()} held out by group"
        sides = dataclasses.replace(sides, fold=fold, test=test, description=description)
        return dataclasses.replace(plan, sides=sides)


def _capped(clips: Sequence[Clip], options: Options, most: int) -> tuple[Clip, ...]:
    """A seeded sample in which the labels take turns. The test set stays whole."""
    test = in_test_set(clips, options.test_fold)
    kept = [index for index in range(len(clips)) if test[index]]
    order = np.random.default_rng(options.seed).permutation(len(clips)).tolist()
    for validation, count in (False, most), (True, most // 10):
        seen, turns = Counter[tuple[str, ...]](), {}
        for index in order:
            if not test[index] and (clips[index].split == "validation") == validation:
                seen[clips[index].labels] += 1
                turns[index] = seen[clips[index].labels]
        kept += sorted(turns, key=turns.__getitem__)[:count]
    return tuple(clips[index] for index in sorted(kept))
