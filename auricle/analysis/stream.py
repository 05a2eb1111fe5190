"""A detector on live audio, which follows its task from version to version."""

from collections.abc import Callable, Iterator

from auricle.analysis.describe import band_warnings, predictions, span
from auricle.analysis.detect import Detector
from auricle.api.replies import Event, EventMessage, Message, WarningMessage, WindowMessage
from auricle.audio.convert import Block
from auricle.engine.engine import LoadedTask


def stream(
    source: Iterator[Block],
    versions: Iterator[tuple[int, LoadedTask]],
    detector_for: Callable[[LoadedTask], Detector],
    top_k: int,
) -> Iterator[Message]:
    """At a swap or an error, the audio so far is finished by the version that began it."""
    (live, task), done_s = next(versions), 0.0
    detector, block = detector_for(task), next(source, None)
    failure: Exception | None = None

    def until_swap(version: int) -> Iterator[Block]:
        nonlocal block, live, task, done_s, failure
        while block and live == version:
            yield block
            done_s += len(block[1]) / block[0]
            try:
                if block := next(source, None):
                    live, task = next(versions)
            except Exception as error:
                block, failure = None, error

    while block:
        version, manifest, offset_s = live, detector.manifest, done_s
        for warning in band_warnings(manifest.front_end, block[0]):
            yield WarningMessage(version=version, message=warning)
        for found in detector.run(until_swap(version), offset_s, live=True):
            if isinstance(found, Event):
                yield EventMessage(**dict(found), version=version)
                continue
            window, score = found
            yield WindowMessage(
                **span(manifest.front_end, window, offset_s),
                predictions=predictions(manifest, score(), top_k),
                version=version,
            )
        detector = detector_for(task)
    if failure:
        raise failure
