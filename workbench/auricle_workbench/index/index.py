"""The windows of some recordings: their vectors, their places and their audio."""

import math
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from auricle import defaults
from auricle.api.replies import problem
from auricle.audio.floor import HOPS
from auricle.audio.front_end import Floats
from auricle.audio.presets import RATE
from auricle.audio.windows import Window
from auricle.backbones.find import Backbones
from auricle.engine.engine import Engine
from auricle.errors import FILE_ERRORS, BadAudio, BadSetting
from auricle_training.prepare.examples import Indices
from auricle_training.progress import Progress
from auricle_workbench.index.embedder import Embedder
from auricle_workbench.index.excerpts import excerpt, rate_for
from auricle_workbench.index.store import Damaged, Store
from auricle_workbench.index.update import Update
from auricle_workbench.spans import Span

_CHUNK = 512  # rows, which stay in the processor's cache as floats
_BETWEEN_FILES = 10_000  # hops, so that nothing reaches from one file into the next


class Index:
    """A window is known by its number. They are in order of file, and then of time."""

    def __init__(
        self, paths: Sequence[Path], folder: Path, embedder: Embedder, progress: Progress
    ) -> None:
        self.embedder, self._folder = embedder, folder
        self._by_rate = {embedder.rate: self}
        self._rates: dict[Span, int] = {}
        own = folder / embedder.key
        try:
            with closing(Store(own, embedder.width)) as store:
                update = Update(store, embedder)
                self.files = update.run(paths, progress)
                self._rows = rows = store.rows(file.digest for file in self.files)
        except (sqlite3.OperationalError, OSError) as error:
            raise BadSetting(
                f"The index in {own} cannot be used ({error}). Make room or give access there, or "
                "name another folder with --index."
            ) from error
        except (sqlite3.DatabaseError, Damaged) as error:
            raise BadSetting(
                f"The index is damaged ({error}). Delete {own}, and it will be made again."
            ) from error
        self.problems = update.problems  # why a file was left out
        self._file_of = np.repeat(np.arange(len(self.files)), rows.counts)
        lengths = [math.ceil(x.duration_s * embedder.rate / embedder.hop) for x in self.files]
        self._origins = np.cumsum([0, *(length + _BETWEEN_FILES for length in lengths)])
        self.places: Indices = self._origins[self._file_of] + rows.hops  # hops along all the files

    @classmethod
    def open(
        cls,
        paths: Sequence[Path],
        folder: Path | None = None,
        *,
        backbone: str | None = None,
        device: str = "auto",
        example: Span | None = None,
        progress: Progress | None = None,
    ) -> Index:
        """Embeds those of the files that `folder` lacks, at a sample rate that suits `example`."""
        needed = rate_for(example) if example else RATE
        engine = Engine(Backbones(backbone or defaults.WHISPER), device)
        rate = engine.backbones.first.fixed_rate or needed
        distinct = dict.fromkeys(path.absolute() for path in paths)
        folder = folder or defaults.cache_folder() / "index"
        return cls(list(distinct), folder, Embedder(engine, rate), progress or Progress())

    def suited_to(self, examples: Sequence[Span], progress: Progress) -> Index:
        """An index of the same files, at the highest sample rate that an example needs."""
        for example in examples:
            if example not in self._rates:
                self._rates[example] = rate_for(example, self.duration_of(example.file))
        needed = max((self._rates[x] for x in examples), default=self.embedder.rate)
        rate = self.embedder.backbone.fixed_rate or needed
        if rate not in self._by_rate:
            paths, embedder = [x.path for x in self.files], Embedder(self.embedder.engine, rate)
            self._by_rate[rate] = Index(paths, self._folder, embedder, progress)
        return self._by_rate[rate]

    def __len__(self) -> int:
        return len(self.places)

    def vectors(self, windows: Indices) -> Floats:
        rows = self._rows.read(windows)
        return rows["levels"] * rows["step"][:, None]

    def products(self, columns: Floats) -> tuple[Floats, Floats]:
        """Every window's products with the columns, and with itself."""
        products = np.empty((len(self), columns.shape[1]), np.float32)
        squares = np.empty(len(self), np.float32)
        columns = np.ascontiguousarray(columns, np.float32)
        for start in range(0, len(self), _CHUNK):
            rows = self._rows.read(at := slice(start, start + _CHUNK))
            products[at] = rows["levels"].astype(np.float32) @ columns * rows["step"][:, None]
            squares[at] = rows["square"]
        return products, squares

    def spread(self, count: int) -> Indices:
        """So many windows at most, from all over the recordings, and the same every time."""
        edges = np.linspace(0, len(self), min(count, len(self)) + 1).astype(int)
        return np.random.default_rng(0).integers(edges[:-1], edges[1:])

    def apart(self, ranked: Indices, hops: int = HOPS) -> Iterator[int]:
        """The windows that start at least `hops` from every earlier one that was given."""
        firsts = np.searchsorted(self.places, self.places - hops, "right")
        ends = np.searchsorted(self.places, self.places + hops)
        taken = bytearray(len(self))
        for window in map(int, ranked):
            if not taken[window]:
                first, end = firsts.item(window), ends.item(window)
                taken[first:end] = b"\1" * (end - first)
                yield window

    def span(self, window: int, hops: int = HOPS) -> Span:
        file, hop = self.files[self._file_of[window]], int(self._rows.hops[window])
        end_s = min((hop + hops) * self.hop_s, file.duration_s)
        return Span(file.path, round(hop * self.hop_s, 4), round(end_s, 4))

    def overlapping(self, span: Span) -> slice:
        """The windows that reach into the span."""
        if (number := self._numbers.get(span.file)) is None:
            return slice(0)
        end_s = min(span.end_s, self.files[number].duration_s)
        hops = np.array([span.start_s / self.hop_s - HOPS + 1e-3, end_s / self.hop_s - 1e-3])
        first, end = np.searchsorted(self.places, self._origins[number] + np.ceil(hops).astype(int))
        return slice(first, end)

    def audio(self, span: Span) -> Floats:
        """Of any file, indexed or not."""
        try:
            return excerpt(span, self.embedder.rate, self.duration_of(span.file))
        except FILE_ERRORS as error:
            raise BadAudio(f"{span.file}: {problem(error).message}") from error

    def sounding(self, count: int) -> dict[Span, Floats]:
        """The samples of those windows of `spread` that still hold sound."""
        found = {}
        for span in map(self.span, self.spread(count).tolist()):
            with suppress(BadAudio):  # it has gone since it was indexed
                samples = self.audio(span)[: self.embedder.window]
                if len(samples) and not Window.of(samples).silent:
                    found[span] = samples
        return found

    def duration_of(self, path: Path) -> float | None:
        number = self._numbers.get(path)
        return None if number is None else self.files[number].duration_s

    @property
    def hop_s(self) -> float:
        return self.embedder.hop / self.embedder.rate

    @cached_property
    def _numbers(self) -> dict[Path, int]:
        return {file.path: number for number, file in enumerate(self.files)}
