import pytest
import torch
import torch.nn.functional as F

from auricle.model.attention import factorized_attention, fta_mask
from auricle.model.profile import PROFILES, Grid
from auricle_training.studies.pairs import pairs

CPU = torch.device("cpu")


def mask_by_definition(grid):
    cells = [None] * grid.class_tokens + [
        (f, t) for f in range(grid.rows) for t in range(grid.columns)
    ]
    return torch.tensor(
        [[not a or not b or a[0] == b[0] or a[1] == b[1] for b in cells] for a in cells]
    )


@pytest.mark.parametrize("grid", [Grid(12, 9), Grid(3, 20), Grid(1, 4), Grid(5, 1), Grid(3, 4, 2)])
def test_factorized_attention_equals_a_dense_mask_in_output_and_gradient(grid):
    torch.manual_seed(0)
    qkv = torch.randn(3, 2, 3, grid.tokens, 8, dtype=torch.float64, requires_grad=True)
    expected = F.scaled_dot_product_attention(*qkv, attn_mask=mask_by_definition(grid))
    actual = factorized_attention(*qkv, grid)
    upstream = torch.randn_like(actual)

    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y, qkv, upstream) for y in (actual, expected)))
    assert torch.equal(fta_mask(grid, CPU), mask_by_definition(grid))


@pytest.mark.parametrize(
    ("frames", "columns", "global_pairs", "fta_pairs"),
    [(101, 9, 11_881, 2_377), (501, 49, 346_921, 36_457), (1006, 100, 1_442_401, 135_601)],
)
def test_pair_counts_are_those_of_table_1(frames, columns, global_pairs, fta_pairs):
    grid = PROFILES["paper"].grid(128, frames)
    mask = fta_mask(grid, CPU)

    assert grid == Grid(12, columns)
    assert (mask.numel(), mask.sum()) == (global_pairs, fta_pairs)
    assert (pairs("global", grid), pairs("fta", grid)) == (global_pairs, fta_pairs)
