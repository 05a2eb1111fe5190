"""The forms in which a caller can hand over a file, an array, or the samples of a stream."""

from auricle.api.inputs.chunks import Chunks, raw_samples
from auricle.api.inputs.files import Audio, Snapshot, Source, Sources, as_file, named, opened

__all__ = [
    "Audio",
    "Chunks",
    "Snapshot",
    "Source",
    "Sources",
    "as_file",
    "named",
    "opened",
    "raw_samples",
]
