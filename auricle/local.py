"""A store and an engine together, in this process. The server's routes call the same methods."""

import io
import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from importlib.resources import files
from itertools import islice
from pathlib import Path

from auricle import defaults
from auricle.analysis.classify import classify, longest_s
from auricle.analysis.describe import check_top_k
from auricle.analysis.detect import Detector, detect
from auricle.analysis.embed import Encoder, bare_encoder, embed
from auricle.analysis.stream import stream
from auricle.api.inputs import Source, Sources, named, opened
from auricle.api.names import ADMIN, EVERY_NAMESPACE, check_task_id, check_task_ids
from auricle.api.replies import (
    Classification,
    Detection,
    Embeddings,
    Encoding,
    LogEntry,
    LogPage,
    Message,
    Mode,
    Outcome,
    Pruning,
    Publication,
    RolloutPlan,
    TaskDetail,
    TaskPage,
    TaskSummary,
    problem,
)
from auricle.api.schema import checked
from auricle.api.thresholds import Thresholds
from auricle.audio.decode import Recording
from auricle.audio.pcm import pcm_blocks
from auricle.engine.engine import Engine, LoadedTask
from auricle.engine.runner import MAX_GRAPHS
from auricle.engine.scheduler import Ticket
from auricle.errors import FILE_ERRORS, AuricleError, BadRequest
from auricle.model.checkpoint import Checkpoint
from auricle.serving.catalogue import Catalogue
from auricle.serving.loader import Loader
from auricle.serving.router import Choice, Router
from auricle.serving.shadow import Shadow
from auricle.store.store import Store, Writer
from auricle.task.file import read_manifest
from auricle.task.manifest import Manifest

_log = logging.getLogger("auricle")


class Local:
    """Has the same calls on tasks as `Client`, and needs no server. Safe to use from many threads.

    A write with a `revision` is refused if the task is at any other. `by` signs its log entry.
    """

    def __init__(
        self,
        store: str | Path | Store = defaults.STORE,
        *,
        backbone: str = defaults.BACKBONE,
        device: str = "auto",
        precision: defaults.Precision = "auto",
        cache_mb: int = defaults.CACHE_MB,
    ) -> None:
        self.store = store if isinstance(store, Store) else Store(store)
        self.engine = Engine(Checkpoint.find(backbone), device, precision)
        self._loader = Loader(self.engine, self.store.files, cache_mb * 2**20)
        self.cache = self._loader.cache
        self._router = Router(self.store, self._loader)
        self._bare = cache(partial(bare_encoder, self.engine))
        self._shadow = Shadow(self.engine, self._loader)
        self._catalogue = Catalogue(self.store, self._shadow)
        self.store.initialise(self._shipped())

    def warm(self) -> None:
        """Compile the graphs that the versions in use need. Adapters load on first use.

        From now on an S3 store is followed in the background, and not read for each request.
        """
        self.store.follow(self._loader.prepare)
        warmed: set[str] = set()
        for task in self.store.task_ids():
            try:
                history = self.store.recent(task)
                for version in history.in_use:
                    if version.graph not in warmed and len(warmed) < MAX_GRAPHS:
                        self._loader.stored(task, version)
                        warmed.add(version.graph)
            except AuricleError as error:
                _log.error("A version of the task %s cannot be served. %s", task, error)

    def classify(
        self,
        audio: Source,
        task: str,
        *,
        top_k: int = defaults.TOP_K,
        version: int | None = None,
        channel: int | None = None,
        ticket: Ticket | None = None,
    ) -> Classification:
        check_top_k(top_k)
        ticket = ticket or Ticket(task)
        choice = self._router.choose(task, version, ticket.receipt)
        most_s = longest_s([choice.loaded], top_k)
        return self._classify(audio, [choice], top_k, channel, most_s, ticket)[0]

    def classify_batch(
        self,
        clips: Iterable[Source],
        task: str,
        *,
        version: int | None,
        channel: int | None,
        ticket: Ticket,
    ) -> tuple[list[str], list[Classification]]:
        """One version's labels, and its scores of them all for each clip. A bad clip fails all."""
        choice = self._router.choose(task, version, ticket.receipt)
        labels = choice.loaded.manifest.label_names
        left_s = longest_s([choice.loaded], len(labels))
        replies: list[Classification] = []
        for clip in clips:
            try:
                replies += self._classify(clip, [choice], len(labels), channel, left_s, ticket)
            except FILE_ERRORS as error:
                raise type(error)(f"Clip {len(replies)}: {error}") from error
            left_s -= replies[-1].duration_s
        return labels, replies

    def classify_many(
        self,
        audio: Sources,
        tasks: str | Sequence[str],
        *,
        top_k: int = defaults.TOP_K,
        version: int | None = None,
        channel: int | None = None,
        ticket: Ticket | None = None,
    ) -> list[Outcome]:
        """Each file under each task. A file is decoded once, and its errors stop no other."""
        check_top_k(top_k)
        names = check_task_ids(tasks)
        ticket = ticket or Ticket(names[0])
        choices = [self._router.choose(task, version, ticket.receipt) for task in names]
        outcomes: list[Outcome] = []
        for index, (name, source) in enumerate(named(audio)):
            if index % defaults.MAX_FILES == 0:  # as many as share a request, and so its limit
                left_s = longest_s([choice.loaded for choice in choices], top_k)
            try:
                replies = self._classify(source, choices, top_k, channel, left_s, ticket)
            except FILE_ERRORS as error:
                outcomes += (Outcome(file=name, task=t, error=problem(error)) for t in names)
            else:
                outcomes += (Outcome(file=name, task=r.task, result=r) for r in replies)
                left_s -= replies[0].duration_s
        return outcomes

    def detect(
        self,
        audio: Source,
        task: str,
        *,
        threshold: Thresholds = None,
        keep_steady: bool = False,
        version: int | None = None,
        channel: int | None = None,
        ticket: Ticket | None = None,
    ) -> Detection:
        ticket = ticket or Ticket(task)
        choice = self._router.choose(task, version, ticket.receipt)
        detector = Detector(self.engine, choice.loaded, threshold, keep_steady, ticket)
        with opened(audio) as file:
            return choice.signed(detect(detector, file, channel))

    def stream(
        self,
        chunks: Iterable[bytes],
        task: str,
        *,
        sample_rate: int,
        channels: int = 1,
        encoding: Encoding = "s16le",
        top_k: int = defaults.TOP_K,
        threshold: Thresholds = None,
        keep_steady: bool = False,
        version: int | None = None,
        channel: int | None = None,
        ticket: Ticket | None = None,
    ) -> Iterator[Message]:
        """Raw samples in; each window's scores and each event out, as soon as they are known."""
        check_top_k(top_k)
        ticket = ticket or Ticket(task)

        def detector(loaded: LoadedTask) -> Detector:
            return Detector(self.engine, loaded, threshold, keep_steady, ticket)

        source = pcm_blocks(chunks, sample_rate, channels, encoding, channel)
        return stream(source, self._router.follow(task, version, ticket.receipt), detector, top_k)

    def embed(
        self,
        audio: Source,
        task: str | None = None,
        *,
        window_s: float | None = None,
        version: int | None = None,
        channel: int | None = None,
        ticket: Ticket | None = None,
    ) -> Embeddings:
        """Each window's features, through a task's adapter or from the bare backbone."""
        ticket = ticket or Ticket(task or "")
        if (version if task is None else window_s) is not None:
            raise BadRequest("window_s is for the bare backbone alone, and version for a task.")
        with opened(audio) as file:
            if task is None:
                encoder = self._bare(defaults.WINDOW_S if window_s is None else window_s)
                return embed(self.engine, encoder, file, channel, ticket)
            # Never a canary: two versions' vectors cannot be compared.
            version = self.store.recent(task).find(version).version
            choice = self._router.choose(task, version, ticket.receipt)
            loaded = choice.loaded
            encoder = Encoder(loaded.manifest.front_end, loaded.graph, loaded.weights)
            return choice.signed(embed(self.engine, encoder, file, channel, ticket))

    def publish(
        self,
        file: Source,
        task: str | None = None,
        *,
        live: bool = True,
        revision: int | None = None,
        by: str = ADMIN,
    ) -> Publication:
        if task is not None:
            check_task_id(task)
        with opened(file) as source:
            data = source.read()
        manifest = self._loader.offered(data).manifest
        task = task or manifest.task
        published, change = self.store.publish(task, data, manifest, live, Writer(by, revision))
        self._loader.follow(change.before, change.after)
        return Publication(
            task=task,
            version=published.version,
            digest=published.digest,
            created=change.made,
            live=published == change.after.live,
            revision=change.after.revision,
            labels_changed=self._catalogue.label_change(change.before, manifest),
        )

    def make_live(
        self, task: str, version: int, *, revision: int | None = None, by: str = ADMIN
    ) -> TaskDetail:
        self._loader.stored(task, self.store.resolve(task, version))
        change = self.store.make_live(task, version, Writer(by, revision))
        self._loader.follow(change.before, change.after)
        return self._catalogue.detail(change.after)

    def start_rollout(
        self,
        task: str,
        version: int,
        mode: Mode,
        share: float,
        *,
        revision: int | None = None,
        by: str = ADMIN,
    ) -> TaskDetail:
        plan = checked(RolloutPlan, version=version, mode=mode, share=share)
        self._loader.stored(task, self.store.resolve(task, version))
        change = self.store.start_rollout(task, plan, Writer(by, revision))
        return self._catalogue.detail(change.after)

    def stop_rollout(
        self, task: str, *, revision: int | None = None, by: str = ADMIN
    ) -> TaskDetail:
        return self._catalogue.detail(self.store.stop_rollout(task, Writer(by, revision)).after)

    def delete(self, task: str, *, revision: int | None = None, by: str = ADMIN) -> None:
        change = self.store.delete(task, Writer(by, revision))
        self._loader.follow(change.before, change.after)

    def restore(self, task: str, *, revision: int | None = None, by: str = ADMIN) -> TaskDetail:
        self._loader.stored(task, self.store.history(task).last_live())
        return self._catalogue.detail(self.store.restore(task, Writer(by, revision)).after)

    def prune(
        self, task: str, keep: int = defaults.KEEP, *, revision: int | None = None, by: str = ADMIN
    ) -> Pruning:
        change = self.store.prune(task, keep, Writer(by, revision))
        pruned = sorted(change.before.versions.keys() - change.after.versions.keys())
        return Pruning(task=task, pruned=pruned, revision=change.after.revision)

    def download(self, task: str, version: int | None = None) -> bytes:
        return self.store.files.read(task, self.store.resolve(task, version))

    def manifest(self, task: str, version: int | None = None) -> Manifest:
        """Of the version that a request would get. For a loaded task it uses no network."""
        return self._loader.manifest(task, self.store.recent(task).find(version))

    def task(self, task: str) -> TaskDetail:
        return self._catalogue.detail(self.store.history(task))

    def tasks(self, prefix: str = "") -> Iterator[TaskSummary]:
        return self._catalogue.summaries(prefix, "", EVERY_NAMESPACE)

    def page(self, prefix: str, after: str, limit: int, namespace: str) -> TaskPage:
        found = list(islice(self._catalogue.summaries(prefix, after, namespace), limit + 1))
        return TaskPage(tasks=found[:limit], next=found[-2].task if len(found) > limit else None)

    def log(self, task: str) -> Iterator[LogEntry]:
        after: int | None = 0
        while after is not None:
            page = self.log_page(task, after)
            yield from page.entries
            after = page.next

    def log_page(self, task: str, after: int) -> LogPage:
        return self._catalogue.log(task, after)

    def _classify(
        self,
        audio: Source,
        choices: Sequence[Choice],
        top_k: int,
        channel: int | None,
        most_s: float,
        ticket: Ticket,
    ) -> list[Classification]:
        with opened(audio) as file:
            with Recording(file, channel, most_s, ticket.receipt) as recording:
                tasks = [choice.loaded for choice in choices]
                replies = classify(self.engine, tasks, recording, top_k, ticket)
            for choice, reply in zip(choices, replies, strict=True):
                ticket.receipt.add(choice.signed(reply))
                if choice.other:
                    self._shadow.offer(choice.history, choice.other, file, channel, reply)
        return replies

    def _shipped(self) -> Iterator[tuple[bytes, Manifest]]:
        for resource in files("auricle_tasks").iterdir():
            if resource.name.endswith(".safetensors"):
                data = resource.read_bytes()
                manifest = read_manifest(io.BytesIO(data))
                backbone = manifest.backbone
                if backbone is None or backbone.digest == self.engine.checkpoint.digest:
                    yield data, manifest
