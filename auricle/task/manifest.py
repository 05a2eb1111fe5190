"""What a task file says about itself: everything that affects a score, and the evidence for it."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from auricle import defaults
from auricle.api.names import TASK_ID
from auricle.api.schema import Closed
from auricle.audio.front_end import FrontEnd
from auricle.model.profile import Grid, Profile

FORMAT = 1
MAX_LABELS = 5000
MAX_LABEL_LENGTH = 200
MAX_TOKENS = 1300  # ten seconds in the paper's profile are 1,201
MIN_STANDALONE_SIDE = 33  # mels or frames; the last stage then has 2 x 2 tokens
MAX_STANDALONE_CELLS = 2**16  # mels x frames

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Output = Literal["softmax", "sigmoid", "anomaly"]


class BackboneId(Closed):
    name: str = Field(max_length=200)
    digest: Digest


class Label(Closed):
    name: str = Field(min_length=1, max_length=MAX_LABEL_LENGTH)
    threshold: float = Field(default=0, ge=0, le=1)  # a lower score is weak evidence
    background: bool = False


class _Open(BaseModel):
    """Changes no score, so fields from later releases are kept as they are."""

    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)


class SelfCheck(_Open):
    """The scores that training got on a generated signal."""

    signal: str
    scores: list[float]


class Evidence(_Open):
    metrics: dict[str, float] = {}
    recall: dict[str, float] = {}
    clips_per_class: dict[str, int] = {}
    split: str = ""
    recipe: dict[str, Any] = {}
    credit: str = ""
    self_check: SelfCheck | None = None


class Graph(Closed):
    """All that fixes a compiled graph. Tasks that agree on it share one."""

    profile: Profile
    mels: int
    frames: int

    @property
    def grid(self) -> Grid:
        return self.profile.grid(self.mels, self.frames)

    @property
    def name(self) -> str:
        profile = self.profile
        numbers = (self.mels, self.frames), profile.stride, profile.pooled_blocks
        parts = ["x".join(map(str, part)) for part in numbers]
        return "-".join([*parts, profile.attention, profile.pooling])


class SlsGraph(Closed):
    """All that fixes the graph of a standalone task."""

    mels: int
    frames: int

    @property
    def name(self) -> str:
        return f"{self.mels}x{self.frames}-standalone-sls"


class Manifest(Closed):
    format: Literal[1] = 1
    task: str = Field(pattern=TASK_ID)
    # A linear task has a head and no adapter. A standalone one has a network of its own.
    kind: Literal["adapter", "linear", "standalone"]
    backbone: BackboneId | None
    network: Literal["sls"] | None = Field(default=None, exclude_if=lambda name: name is None)
    front_end: FrontEnd
    profile: Profile | None
    output: Output = "softmax"
    temperature: float = Field(default=1, ge=1e-3, le=1e3)
    # How far from the training audio a window may be and still count as familiar.
    max_distance: float | None = Field(default=None, gt=0)
    min_lead: float | None = Field(default=None, ge=0)  # of the top logit over the mean, likewise
    labels: tuple[Label, ...] = Field(min_length=1, max_length=MAX_LABELS)
    evidence: Evidence = Evidence()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(self.label_names)) < len(self.labels):
            raise ValueError("two labels have the same name")
        if self.output == "anomaly" and (len(self.labels) != 2 or self.max_distance is None):
            raise ValueError("an anomaly task needs two labels and a max_distance")
        graph = self.graph
        if self.kind == "standalone":
            if self.backbone or self.profile or not self.network:
                raise ValueError("a standalone task names a network, and no backbone or profile")
            if min(graph.mels, graph.frames) < MIN_STANDALONE_SIDE:
                raise ValueError(f"mels and frames must be {MIN_STANDALONE_SIDE} or more")
            if graph.mels * graph.frames > MAX_STANDALONE_CELLS:
                raise ValueError(f"mels x frames may be at most {MAX_STANDALONE_CELLS}")
        elif self.network or not (self.backbone and isinstance(graph, Graph)):
            raise ValueError("a task of this kind names a backbone and a profile, and no network")
        elif graph.grid.tokens > MAX_TOKENS:
            raise ValueError(f"a window may make at most {MAX_TOKENS} tokens")
        return self

    @property
    def label_names(self) -> list[str]:
        return [label.name for label in self.labels]

    @property
    def backbone_name(self) -> str:
        """A backbone whose engine can run the task. For a standalone task, any would do."""
        return self.backbone.name if self.backbone else defaults.BACKBONE

    @property
    def graph(self) -> Graph | SlsGraph:
        mels, frames = self.front_end.mels, self.front_end.frames
        if self.profile is None:
            return SlsGraph(mels=mels, frames=frames)
        return Graph(profile=self.profile, mels=mels, frames=frames)
