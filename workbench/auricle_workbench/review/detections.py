"""What an existing task finds in the recordings, as hits to start from."""

from auricle.api.replies import problem
from auricle.errors import FILE_ERRORS
from auricle.one_task import Task
from auricle_training.progress import Progress
from auricle_workbench.review.job import Job
from auricle_workbench.review.recordings import Recordings
from auricle_workbench.spans import Hit, Span

_LONGEST_S = 10  # of an event: more is too much to judge at a glance


class Detections:
    """The hits of each file can be reviewed as soon as it is done."""

    def __init__(self, task: Task, recordings: Recordings) -> None:
        self.task, self._recordings = task, recordings
        self.hits: dict[str, list[Hit]] = {}
        self.cancelled = False
        self.job = Job(f"Running {task.id}", self._detect)
        self.job.start()

    def best(self, label: str) -> list[Hit]:
        return sorted(self.hits.get(label, []), key=lambda hit: -hit.score)

    def _detect(self, progress: Progress) -> None:
        files = self._recordings.files
        self.hits = {x.name: [] for x in self.task.manifest.labels if not x.background}
        for file in progress.track(files, self.job.title, len(files)):
            if self.cancelled:
                return
            try:
                found = self.task.detect(file.path, keep_uncertain=True)
            except FILE_ERRORS as error:
                self._recordings.problems[file.name] = problem(error).message
                continue
            file.duration_s = found.duration_s
            for event in found.events:
                end_s = min(event.end_s, event.start_s + _LONGEST_S)
                hit = Hit(Span(file.path, event.start_s, end_s), event.score)
                self.hits.setdefault(event.label, []).append(hit)
