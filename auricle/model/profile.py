"""How a task runs the backbone. Free of torch, so that a manifest can be read without it."""

from dataclasses import dataclass
from typing import Literal

PATCH = 16  # mel bins and frames on each side of a patch
BOTTLENECK = 64  # d' in equation 2
SLS_WINDOW = 7  # w: tokens on each side of a window of shuffled local attention

Attention = Literal["fta", "global", "sls"]
Purpose = Literal["default", "fast", "paper", "anomaly"]  # a backbone has a profile for each
Pooling = Literal["class", "mean", "rows", "statistics", "neurons"]


@dataclass(frozen=True)
class Grid:
    """A spectrogram's tokens: class tokens, then M rows in frequency of T patches in time."""

    rows: int
    columns: int
    class_tokens: int = 1  # a Hugging Face AST has two

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def tokens(self) -> int:
        return self.rows * self.columns + self.class_tokens


@dataclass(frozen=True)
class Profile:
    stride: tuple[int, int]  # mel bins, frames
    attention: Attention
    # The class token, the mean of all patches, or the mean of each row. `statistics` follows the
    # rows' means with the deviation and the maximum of all patches. `neurons` follows those with
    # the mean and the maximum of each hidden unit of the block's MLP.
    pooling: Pooling
    pooled_blocks: tuple[int, ...]  # counted from 1; nothing past the last one runs
    # Each block's features end with the mean and the deviation of patches that count by how loud
    # their moment is, so that what fills a sound's pauses counts for little.
    loud: bool = False

    def __post_init__(self) -> None:
        if not all(1 <= step <= PATCH for step in self.stride):
            raise ValueError(f"a stride must be from 1 to {PATCH}")
        blocks = list(self.pooled_blocks)
        if not blocks or blocks[0] < 1 or blocks != sorted(set(blocks)):
            raise ValueError("pooled blocks must rise from 1 or more")
        if self.loud and self.pooling not in ("statistics", "neurons"):
            raise ValueError("only `statistics` and `neurons` pooling can be `loud`")

    @property
    def depth(self) -> int:
        return self.pooled_blocks[-1]

    def grid(self, mels: int, frames: int, class_tokens: int = 1) -> Grid:
        rows, columns = (mels - PATCH) // self.stride[0] + 1, (frames - PATCH) // self.stride[1] + 1
        return Grid(rows, columns, class_tokens)

    def features(self, grid: Grid, width: int, neurons: int) -> int:
        """The length of the pooled vector."""
        statistics = (grid.rows + 2) * width
        lengths = {
            "rows": grid.rows * width,
            "statistics": statistics,
            "neurons": statistics + 2 * neurons,
        }
        return len(self.pooled_blocks) * (lengths.get(self.pooling, width) + 2 * width * self.loud)


PROFILES = {
    "default": Profile(
        (16, 16), attention="fta", pooling="statistics", pooled_blocks=(2, 3, 4, 5, 6)
    ),
    "fast": Profile(stride=(16, 16), attention="global", pooling="rows", pooled_blocks=(6,)),
    "paper": Profile(stride=(10, 10), attention="fta", pooling="class", pooled_blocks=(12,)),
    # Rows tell classes apart best, but normal clips differ too much by row to be compared that way.
    "anomaly": Profile((16, 16), attention="fta", pooling="mean", pooled_blocks=(2, 3, 4, 5, 6)),
}


def adapter_shapes(width: int) -> dict[str, tuple[int, int]]:
    """The tensors of one convolutional adapter. Matrices are [inputs, outputs]."""
    return {
        "down": (width, BOTTLENECK),
        "down_bias": (1, BOTTLENECK),
        "conv": (9 * BOTTLENECK, BOTTLENECK),  # 3 x 3 taps, by frequency and then by time
        "conv_bias": (1, BOTTLENECK),
        "up": (BOTTLENECK, width),
        "up_bias": (1, width),
    }
