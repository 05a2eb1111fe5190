"""A first read of every clip: which ones can be used, and how long, fast and loud they are."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from auricle.errors import BadData
from auricle_training.data.clips import Clip
from auricle_training.prepare.cutting import is_background, is_span
from auricle_training.prepare.decode import Kept, decode_clips
from auricle_training.progress import Progress


@dataclass(frozen=True)
class Surveyed:
    clip: Clip
    duration_s: float
    sample_rate: int
    peak_db: float
    background: bool


def survey(
    clips: Sequence[Clip], background: Collection[str], progress: Progress, kept: Kept
) -> list[Surveyed]:
    """The usable clips, in their order. The others are listed."""
    usable, problems = {}, []
    read = decode_clips(clips, None, progress.say, kept)
    for decoded in progress.track(read, "Reading clips", len(clips)):
        clip = clips[decoded.index]
        quiet = is_background(clip, background)
        if decoded.problem:
            if not (quiet and clip.start_s):  # the gap after a file's last event
                problems.append(f"{clip.path}: {decoded.problem}")
            continue
        peak = (float(decoded.samples.max()) - float(decoded.samples.min())) / 2
        if peak == 0 and clip.split != "test":  # a silent test clip still gets a verdict
            if not is_span(clip):
                problems.append(f"{clip.path}: It is digital silence, which needs no training.")
            elif not quiet:
                problems.append(f"{clip.path}: The clip at {clip.start_s:g} s is digital silence.")
        else:
            duration_s = len(decoded.samples) / decoded.sample_rate
            peak_db = 20 * math.log10(peak) if peak else -math.inf
            usable[decoded.index] = Surveyed(clip, duration_s, decoded.sample_rate, peak_db, quiet)
    if problems:
        progress.say(f"{len(problems)} of {len(clips)} clips cannot be used, and are left out:")
        for problem in problems:
            progress.say(f"  {problem}")
    if not usable:
        raise BadData("None of the clips can be used. The lines above say why.")
    left = {label for found in usable.values() for label in found.clip.labels}
    if lost := sorted({label for clip in clips for label in clip.labels} - left - set(background)):
        raise BadData(f"No clip of {', '.join(map(repr, lost))} can be used. Fix or remove them.")
    return [usable[index] for index in sorted(usable)]
