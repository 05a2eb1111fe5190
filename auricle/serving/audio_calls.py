"""The calls on audio."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Unpack

from auricle import defaults
from auricle.analysis.classify import classify
from auricle.analysis.describe import check_top_k
from auricle.analysis.detect import Detector, detect
from auricle.analysis.embed import embed
from auricle.analysis.limits import Allowance
from auricle.analysis.stream import Stream, stream_cost
from auricle.api.inputs import Audio, Chunks, Source, Sources, as_file, named, opened
from auricle.api.names import check_task_ids
from auricle.api.operating_point import EventOptions, EventRequest, Thresholds
from auricle.api.replies import (
    Classification,
    Detection,
    Embeddings,
    Encoding,
    Message,
    Outcome,
    OutcomeList,
    problem,
)
from auricle.audio.pcm import pcm_blocks
from auricle.engine.ticket import Ticket
from auricle.errors import FILE_ERRORS, BadRequest
from auricle.serving.router import Choice
from auricle.serving.runtime import Runtime


class AudioCalls:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def classify(
        self,
        audio: Audio,
        task: str,
        *,
        sample_rate: int | None = None,
        top_k: int = defaults.TOP_K,
        version: int | None = None,
        channel: int | None = None,
    ) -> Classification:
        check_top_k(top_k)
        ticket = self._ticket(task)
        choice = self._runtime.router.choose(task, version, ticket)
        allowance = Allowance([choice.loaded], top_k)
        file = as_file(audio, sample_rate)
        return self._classify(file, [choice], top_k, channel, allowance, ticket)[0]

    def classify_many(
        self,
        audio: Sources,
        tasks: str | Sequence[str],
        *,
        sample_rate: int | None = None,
        top_k: int = defaults.TOP_K,
        version: int | None = None,
        channel: int | None = None,
    ) -> OutcomeList:
        check_top_k(top_k)
        names = check_task_ids(tasks)
        ticket = self._ticket(names[0])
        choices = [self._runtime.router.choose(task, version, ticket) for task in names]
        outcomes = OutcomeList()
        for index, (name, source) in enumerate(named(audio)):
            if index % defaults.MAX_FILES == 0:  # as many as share a request, and so its limit
                allowance = Allowance([choice.loaded for choice in choices], top_k)
            try:
                file = as_file(source, sample_rate)
                replies = self._classify(file, choices, top_k, channel, allowance, ticket)
            except FILE_ERRORS as error:
                outcomes += (Outcome(file=name, task=t, error=problem(error)) for t in names)
            else:
                outcomes += (Outcome(file=name, task=r.task, result=r) for r in replies)
        return outcomes

    def detect(
        self,
        audio: Audio,
        task: str,
        *,
        sample_rate: int | None = None,
        threshold: Thresholds = None,
        version: int | None = None,
        channel: int | None = None,
        **options: Unpack[EventOptions],
    ) -> Detection:
        ticket = self._ticket(task)
        choice = self._runtime.router.choose(task, version, ticket)
        detector = Detector(
            self._runtime.engine, choice.loaded, threshold, EventRequest.of(options), ticket
        )
        with opened(as_file(audio, sample_rate)) as file:
            return choice.signed(detect(detector, file, channel))

    def stream(
        self,
        chunks: Chunks,
        task: str | Sequence[str],
        *,
        sample_rate: int,
        channels: int | None = None,
        encoding: Encoding | None = None,
        top_k: int = defaults.TOP_K,
        threshold: Thresholds = None,
        version: int | None = None,
        channel: int | None = None,
        **options: Unpack[EventOptions],
    ) -> Iterator[Message]:
        check_top_k(top_k)
        names = check_task_ids(task)
        ticket = self._ticket(names[0])
        source = pcm_blocks(chunks, sample_rate, channels, encoding, channel)
        follows = (self._runtime.router.follow(name, version, ticket) for name in names)
        versions = (
            {x.history.task: (x.version, x.loaded) for x in choices}
            for choices in zip(*follows, strict=True)
        )
        stream = Stream(self._runtime.engine, top_k, threshold, EventRequest.of(options), ticket)
        return stream.run(source, versions)

    def embed(
        self,
        audio: Audio,
        task: str | None = None,
        *,
        sample_rate: int | None = None,
        window_s: float | None = None,
        version: int | None = None,
        channel: int | None = None,
    ) -> Embeddings:
        ticket = self._ticket(task or "")
        if (version if task is None else window_s) is not None:
            raise BadRequest("window_s is for the bare backbone alone, and version for a task.")
        with opened(as_file(audio, sample_rate)) as file:
            if task is None:
                bare = self._runtime.bare_branch(window_s)
                return embed(self._runtime.engine, [bare], file, channel, ticket)
            # Never a canary: two versions' vectors cannot be compared.
            version = self._runtime.store.recent(task).find(version).version
            choice = self._runtime.router.choose(task, version, ticket)
            branches = choice.loaded.branches
            return choice.signed(embed(self._runtime.engine, branches, file, channel, ticket))

    def _ticket(self, task: str) -> Ticket:
        return Ticket(task)

    def _classify(
        self,
        audio: Source,
        choices: Sequence[Choice],
        top_k: int,
        channel: int | None,
        allowance: Allowance,
        ticket: Ticket,
    ) -> list[Classification]:
        with opened(audio) as file:
            with ticket.recording(file, channel, allowance.next_file_s()) as recording:
                tasks = [choice.loaded for choice in choices]
                replies = classify(self._runtime.engine, tasks, recording, top_k, ticket)
            allowance.spend(replies[0].duration_s)
            for choice, reply in zip(choices, replies, strict=True):
                ticket.add(choice.signed(reply))
                if choice.other:
                    self._runtime.shadow.offer(choice.history, choice.other, file, channel, reply)
        return replies


class RequestCalls(AudioCalls):
    """For one request to a server, which learns from the ticket what the request used."""

    def __init__(self, runtime: Runtime, ticket: Ticket) -> None:
        super().__init__(runtime)
        self._request = ticket

    def classify_batch(
        self,
        clips: Iterable[Source],
        task: str,
        *,
        version: int | None,
        channel: int | None,
    ) -> tuple[list[str], list[Classification]]:
        """One version's labels, and its scores of them all for each clip. A bad clip fails all."""
        ticket = self._ticket(task)
        choice = self._runtime.router.choose(task, version, ticket)
        labels = choice.loaded.manifest.label_names
        allowance = Allowance([choice.loaded], len(labels))
        replies: list[Classification] = []
        for clip in clips:
            try:
                replies += self._classify(clip, [choice], len(labels), channel, allowance, ticket)
            except FILE_ERRORS as error:
                raise type(error)(f"Clip {len(replies)}: {error}") from error
        return labels, replies

    def stream_cost(self, tasks: Sequence[str], version: int | None, *, retime: bool) -> float:
        """The share of the device that a live stream of these tasks takes, at most."""
        choices = (self._runtime.router.choose(task, version, Ticket()) for task in tasks)
        return stream_cost(self._runtime.engine, (x.loaded for x in choices), retime=retime)

    def _ticket(self, task: str) -> Ticket:
        return self._request
