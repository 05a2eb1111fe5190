"""What was amiss in a file that could be read all the same."""

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass
class Faults:
    tracks: int = 1
    track: int = 1  # the one that was read, from 1
    stale_header: bool = False
    damaged_packets: int = 0
    gaps: int = 0
    gaps_s: float = 0
    first_gap_s: float = 0
    overlaps_s: float = 0
    joins: int = 0

    def warnings(self) -> Iterator[str]:
        if self.tracks > 1:
            yield (
                f"The file has {self.tracks} audio tracks. Only track {self.track} was used, as "
                "a player would."
            )
        if self.stale_header:
            yield "The file holds more audio than its header states. All of it was used."
        if self.damaged_packets:
            yield f"The file is damaged: {self.damaged_packets} of its packets could not be read."
        if self.gaps:
            where = "a gap" if self.gaps == 1 else f"{self.gaps} gaps, the first"
            digits = 1 if self.gaps_s >= 1 else 2
            yield (
                f"About {self.gaps_s:.{digits}f} s of audio are missing or lost, in {where} at "
                f"{self.first_gap_s:.1f} s. Silence stands in for them, so later times are kept."
            )
        if self.overlaps_s:
            yield (
                f"The file's timestamps overlap. {self.overlaps_s:.1f} s of audio were left out, "
                "so later times are kept."
            )
        if self.joins:
            where = "once" if self.joins == 1 else f"{self.joins} times"
            yield (
                f"The file's timestamps start afresh {where}, as in joined files. Times run on "
                "from each part to the next."
            )
