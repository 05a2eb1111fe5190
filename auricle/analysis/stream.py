"""Detectors on live audio, each of which follows its task from version to version."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from auricle.analysis.describe import band_warnings, predictions, span
from auricle.analysis.detect import Detector
from auricle.analysis.limits import check_stream
from auricle.api.operating_point import EventRequest, Thresholds, by_label
from auricle.api.replies import Event, EventMessage, Message, WarningMessage, WindowMessage
from auricle.audio.convert import Block, Resampler
from auricle.audio.floor import HOPS
from auricle.audio.front_end import FrontEnd
from auricle.audio.windows import Slider, Window
from auricle.engine.engine import Engine, LoadedTask
from auricle.engine.ticket import Ticket
from auricle.task.head import Scored

Versions = Mapping[str, tuple[int, LoadedTask]]  # by task


@dataclass(frozen=True)
class _Listener:
    task: str
    version: int
    loaded: LoadedTask
    detector: Detector

    def messages(self, events: Iterable[Event]) -> Iterator[Message]:
        return (EventMessage(**dict(x), task=self.task, version=self.version) for x in events)

    def ongoing(self) -> Iterator[Message]:
        for event in self.detector.tracker.ongoing():
            text = f"{event.label!r} began at {event.start_s:.3f} s, and goes on."
            yield WarningMessage(
                task=self.task, version=self.version, code="ongoing", message=text, event=event
            )


class _Group:
    """The tasks with one sample rate and window. Their audio is resampled and cut once."""

    def __init__(self, front_end: FrontEnd, offset_s: float) -> None:
        self.front_end, self.offset_s = front_end, offset_s
        self.listeners: dict[str, _Listener] = {}
        self.slider = Slider(front_end.window, HOPS)
        self._resampler = Resampler(front_end.sample_rate)

    def cut(self, block: Block) -> Iterator[Window]:
        for samples in self._resampler.add(block):
            yield from self.slider.add(samples)

    def finish(self) -> Iterator[Window]:
        for samples in self._resampler.finish():
            yield from self.slider.add(samples)
        yield from self.slider.tail()


class Stream:
    """For one connection. No task waits for another's window, or is disturbed by its swap."""

    def __init__(
        self, engine: Engine, top_k: int, threshold: Thresholds, asked: EventRequest, ticket: Ticket
    ) -> None:
        self._engine, self._top_k, self._ticket = engine, top_k, ticket
        self._thresholds, self._asked = by_label(threshold), asked
        self._groups: dict[tuple[int, int], _Group] = {}
        self._listeners: dict[str, _Listener] = {}
        self._done_s = 0.0

    def run(self, source: Iterator[Block], versions: Iterator[Versions]) -> Iterator[Message]:
        """At a swap or an error, the audio so far is finished by the version that began it."""
        new = self._changed(next(versions))  # before any audio, so that a wrong request hears soon
        block, failure = next(source, None), None
        while block:
            for listener in new:
                yield from self._leave(listener.task)
                yield from self._join(listener, block[0])
            for group in self._groups.values():
                yield from self._hear(group, group.listeners.values(), group.cut(block))
            self._done_s += len(block[1]) / block[0]
            try:
                if block := next(source, None):
                    new = self._changed(next(versions))
            except Exception as error:
                block, failure = None, error
        for group in self._groups.values():
            yield from self._finish(group, group.listeners.values(), group.finish())
        if failure:
            raise failure

    def _changed(self, versions: Versions) -> list[_Listener]:
        new = [
            _Listener(task, version, loaded, self._detector(loaded, versions))
            for task, (version, loaded) in versions.items()
            if task not in self._listeners or self._listeners[task].version != version
        ]
        if new:
            check_stream([loaded for _, loaded in versions.values()])
        return new

    def _detector(self, task: LoadedTask, versions: Versions) -> Detector:
        """A label's threshold is for the tasks that have it. It is an error if none does."""
        others = {x for _, other in versions.values() for x in other.manifest.label_names}
        others -= set(task.manifest.label_names)
        thresholds = {label: x for label, x in self._thresholds.items() if label not in others}
        return Detector(self._engine, task, thresholds, self._asked, self._ticket)

    def _join(self, listener: _Listener, source_rate: int) -> Iterator[Message]:
        front_end = listener.loaded.manifest.front_end
        if front_end.windowing not in self._groups:
            self._groups[front_end.windowing] = _Group(front_end, self._done_s)
        group = self._groups[front_end.windowing]
        group.listeners[listener.task] = self._listeners[listener.task] = listener
        listener.detector.offset_s = group.offset_s
        for warning in band_warnings(front_end, source_rate):
            yield WarningMessage(task=listener.task, version=listener.version, message=warning)

    def _leave(self, task: str) -> Iterator[Message]:
        if listener := self._listeners.get(task):
            cut = listener.loaded.manifest.front_end.windowing
            del (group := self._groups[cut]).listeners[task]
            last = group.slider.tail() if group.listeners else self._groups.pop(cut).finish()
            yield from self._finish(group, [listener], last)

    def _finish(
        self, group: _Group, listeners: Iterable[_Listener], windows: Iterator[Window]
    ) -> Iterator[Message]:
        yield from self._hear(group, listeners, windows)
        for listener in listeners:
            yield from listener.messages(listener.detector.finish())

    def _hear(
        self, group: _Group, listeners: Iterable[_Listener], windows: Iterator[Window]
    ) -> Iterator[Message]:
        for window in self._engine.scheduler.decoding(windows, self._ticket):
            self._ticket.check()
            for listener in listeners:
                listener.detector.hear(window)
            scores = self._scores(window, [x for x in listeners if x.detector.voting.needs_model()])
            for listener in listeners:
                scored = scores.get(listener.task)
                yield WindowMessage(
                    **span(group.front_end, window, group.offset_s),
                    predictions=predictions(listener.loaded.manifest, scored, self._top_k),
                    task=listener.task,
                    version=listener.version,
                )
                yield from listener.messages(listener.detector.events(scored))
                yield from listener.ongoing()

    def _scores(self, window: Window, listeners: Sequence[_Listener]) -> dict[str, Scored | None]:
        if not listeners:
            return {}
        tasks = [listener.loaded for listener in listeners]
        ((_, scores),) = self._engine.score_each(tasks, iter([window]), self._ticket)
        return {x.task: scored for x, scored in zip(listeners, scores, strict=True)}


def stream_cost(engine: Engine, tasks: Iterable[LoadedTask], *, retime: bool) -> float:
    """The share of the device that a live stream takes while every window needs the model."""
    branches = {branch.key: branch for task in tasks for branch in task.branches}.values()
    return sum(HOPS / x.front_end.window_s * engine.row_s(x, retime=retime) for x in branches)
