"""What a task file says about itself: everything that affects a score, and the evidence for it."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    field_serializer,
    model_validator,
)

from auricle.api.names import TASK_ID
from auricle.api.operating_point import EventRules, LabelRules
from auricle.api.schema import Closed
from auricle.audio.front_end import FrontEnd
from auricle.backbones.backbone import BackboneId, Graph
from auricle.backbones.find import BUILT_IN, Backbones
from auricle.model.profile import Profile

FORMATS = (1, 2)
MAX_LABELS = 5000
MAX_LABEL_LENGTH = 200

Output = Literal["softmax", "sigmoid", "anomaly"]


class Label(Closed):
    name: str = Field(min_length=1, max_length=MAX_LABEL_LENGTH)
    threshold: float = Field(default=0, ge=0, le=1)  # a lower score is weak evidence
    background: bool = False


class TaskRules(EventRules):
    """How scores become events. A label's own rules come before the task's."""

    labels: dict[str, LabelRules] = Field(default={}, exclude_if=lambda rules: not rules)
    # Where a label's sound lies. Other sound counts for little in timing and parting its events.
    bands_hz: dict[str, tuple[float, float]] = Field(default={}, exclude_if=lambda bands: not bands)


class _Open(BaseModel):
    """Is not needed to score, so fields from later releases are kept as they are."""

    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)


class SelfCheck(_Open):
    """What training got on a generated signal. Format 1 files have the scores alone."""

    signal: str
    scores: list[float]
    # A short projection of the signal's features, and the head's logits for generated features.
    features: list[float] | None = Field(default=None, exclude_if=lambda x: x is None)
    head: list[float] | None = Field(default=None, exclude_if=lambda x: x is None)


class Int8Record(_Open):
    """What int8 did to the answers on the task's own clips."""

    scales: list[str | None]  # for each branch; None where it stays in floats
    clips: int
    same: float  # the share of answers
    accuracy_lost: float
    risk: float  # an upper estimate of the share of new clips' answers that would change
    passed: bool


class Evidence(_Open):
    metrics: dict[str, float] = {}
    recall: dict[str, float] = {}
    events: dict[str, float] = Field(default={}, exclude_if=lambda figures: not figures)
    unmeasured: list[str] = Field(default=[], exclude_if=lambda labels: not labels)
    clips_per_class: dict[str, int] = {}
    split: str = ""
    recipe: dict[str, Any] = {}
    credit: str = ""
    self_check: SelfCheck | None = None
    int8: Int8Record | None = Field(default=None, exclude_if=lambda record: record is None)


class Branch(Closed):
    """One way to hear a window."""

    # A linear branch is frozen and has no adapter. A standalone one has a network of its own.
    kind: Literal["adapter", "linear", "standalone"]
    backbone: BackboneId | None
    network: Literal["sls"] | None = Field(default=None, exclude_if=lambda name: name is None)
    front_end: FrontEnd
    profile: Profile | None

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        if self.kind == "standalone":
            if self.backbone or self.profile or not self.network:
                raise ValueError("a standalone task names a network, and no backbone or profile")
        elif self.network or not (self.backbone and self.profile):
            raise ValueError("a task of this kind names a backbone and a profile, and no network")
        return self

    @field_serializer("profile", mode="wrap", when_used="unless-none")
    def _as_format_1_has_it(self, profile: Profile, dump: SerializerFunctionWrapHandler) -> Any:
        return {name: x for name, x in dump(profile).items() if name != "loud" or x}

    @property
    def graph(self) -> Graph:
        return Graph(
            backbone=self.backbone.digest if self.backbone else str(self.network),
            profile=self.profile,
            mels=self.front_end.mels,
            frames=self.front_end.frames,
            learned=self.kind != "linear",
        )


class Manifest(Branch):
    """Its own fields describe its first branch, which is all that a format 1 task has."""

    format: Literal[1, 2] = 2
    task: str = Field(pattern=TASK_ID)
    joined: Branch | None = Field(default=None, exclude_if=lambda branch: branch is None)
    output: Output = "softmax"
    temperature: float = Field(default=1, ge=1e-3, le=1e3)
    # How far from the training audio a window may be and still count as familiar.
    max_distance: float | None = Field(default=None, gt=0)
    # How fast an anomaly task's max_distance grows with the length of a recording.
    distance_growth: float | None = Field(default=None, ge=0, exclude_if=lambda x: x is None)
    min_lead: float | None = Field(default=None, ge=0)  # of the top logit over the mean, likewise
    labels: tuple[Label, ...] = Field(min_length=1, max_length=MAX_LABELS)
    events: TaskRules | None = Field(default=None, exclude_if=lambda rules: rules is None)
    evidence: Evidence = Evidence()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(self.label_names)) < len(self.labels):
            raise ValueError("two labels have the same name")
        if self.output == "anomaly" and (len(self.labels) != 2 or self.max_distance is None):
            raise ValueError("an anomaly task needs two labels and a max_distance")
        if self.joined and self.format == 1:
            raise ValueError("format 1 has no joined branch")
        if self.events and self.format == 1:
            raise ValueError("format 1 has no rules for events")
        if self.events and {*self.events.labels, *self.events.bands_hz} - {*self.label_names}:
            raise ValueError("the rules for events name a label that the task lacks")
        if len({x.front_end.windowing for x in self.branches}) > 1:
            raise ValueError("joined branches must have the same sample_rate and window")
        return self

    @property
    def label_names(self) -> list[str]:
        return [label.name for label in self.labels]

    @property
    def branches(self) -> list[Branch]:
        """In the order of their features."""
        first = Branch.model_construct(
            **{name: getattr(self, name) for name in Branch.model_fields}
        )
        return [first, self.joined] if self.joined else [first]

    @property
    def fastest_graphs(self) -> list[Graph]:
        """Its branches' graphs on a server that has int8."""
        int8 = bool(self.evidence.int8 and self.evidence.int8.passed)
        return [branch.graph.model_copy(update={"int8": int8}) for branch in self.branches]

    @property
    def graph_name(self) -> str:
        return "+".join(graph.name + "-int8" * graph.int8 for graph in self.fastest_graphs)

    def event_rules(self, label: str) -> EventRules:
        rules = self.events or TaskRules()
        return EventRules().over(rules.labels.get(label, LabelRules())).over(rules)

    def find_backbones(self, names: str | Sequence[str] | None = None) -> Backbones:
        """The built-in ones, with `names` or else with those that the file names.

        Only for a file that the user gave to a command, as it chooses what is downloaded.
        """
        ids = [branch.backbone for branch in self.branches if branch.backbone]
        if names and ids:
            return Backbones(*[names] if isinstance(names, str) else names)
        return Backbones(*{x.name for x in ids if x.digest not in BUILT_IN.values()})
