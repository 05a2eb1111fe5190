import math

import pytest
import timm
import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

import auricle.model.sls  # noqa: F401 (registers the network)
from auricle.model.attention import attention_for
from auricle.model.profile import Grid
from auricle.model.sls_shapes import sls_shapes
from auricle_training.studies.pairs import pairs


def mask_by_definition(grid, shuffled):
    def window(index, side):
        return index % math.ceil(side / 7) if shuffled else index // 7

    cells = [None] * grid.class_tokens + [
        (window(f, grid.rows), window(t, grid.columns))
        for f in range(grid.rows)
        for t in range(grid.columns)
    ]
    return torch.tensor([[not a or not b or a == b for b in cells] for a in cells])


@pytest.mark.parametrize("heads", [4, 3])
@pytest.mark.parametrize(
    "grid",
    [Grid(14, 21, 0), Grid(12, 9), Grid(8, 16, 0), Grid(3, 20, 2), Grid(15, 1), Grid(4, 7, 0)],
    ids=str,
)
def test_sls_attention_equals_a_dense_mask_in_output_and_gradient(grid, heads):
    torch.manual_seed(0)
    qkv = torch.randn(3, 2, heads, grid.tokens, 8, dtype=torch.float64, requires_grad=True)
    masks = torch.stack([mask_by_definition(grid, head >= heads / 2) for head in range(heads)])
    expected = F.scaled_dot_product_attention(*qkv, attn_mask=masks)
    actual = attention_for("sls", grid, qkv.device)(*qkv)
    upstream = torch.randn_like(actual)

    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y, qkv, upstream) for y in (actual, expected)))
    assert 2 * pairs("sls", grid) == masks[0].sum() + masks[-1].sum()


def test_timm_makes_the_network_at_the_size_that_the_docs_give():
    unset = dict.fromkeys(["in_chans", "global_pool", "drop_block_rate", "bn_eps", "bn_momentum"])
    model = timm.create_model("sls_tiny", drop_rate=0.0, drop_path_rate=0.1, **unset)  # as train.py
    size = timm.data.resolve_data_config({}, model=model)["input_size"]
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        logits = model(torch.randn(1, *size))
    logits.sum().backward()

    assert logits.shape == (1, 1000)
    assert all(p.grad is not None for p in model.parameters())
    assert round(sum(p.numel() for p in model.parameters()) / 1e6, 2) == 4.40
    assert round(counter.get_total_flops() / 2e9, 2) == 0.64  # multiply-adds, as the paper counts


def test_timm_can_change_the_head_and_the_input_may_have_any_size():
    model = timm.create_model("sls_tiny", in_chans=1, num_classes=5).eval()
    assert model(x := torch.randn(2, 1, 61, 130)).shape == (2, 5)
    model.reset_classifier(0)
    assert model(x).shape == (2, model.num_features)
    assert {name: t.shape for name, t in model.state_dict().items() if t.ndim} == sls_shapes()
