import pytest
import torch
import torch.nn.functional as F

from auricle.model.adapter import conv_taps, initial_adapter, unstack
from auricle.model.profile import PROFILES, Grid, Profile


@pytest.fixture(scope="module")
def vit(backbone):
    return backbone.load()


def random_adapter(depth, seed):
    torch.manual_seed(seed)
    return [0.05 * torch.randn_like(stack) for stack in initial_adapter(depth, 32)]


def test_with_zero_adapters_and_global_attention_it_is_timms_model(vit, tiny_vit):
    image = torch.randn(2, 224, 224)
    with torch.no_grad():
        patches = tiny_vit.patch_embed(image[:, None].expand(-1, 3, -1, -1))
        tokens = F.layer_norm(tiny_vit.blocks(tiny_vit._pos_embed(patches)), (32,), eps=1e-6)
    expected = {
        "class": tokens[:, 0],
        "mean": tokens[:, 1:].mean(1),
        "rows": torch.cat([row.mean(1) for row in tokens[:, 1:].split(14, 1)], 1),
    }
    for pooling, features in expected.items():
        profile = Profile((16, 16), "global", pooling, (12,))
        actual = vit(image, profile, unstack(initial_adapter(12, 32)))
        torch.testing.assert_close(actual, features, atol=1e-4, rtol=1e-4)


def test_the_adapter_is_a_convolution_on_the_grid():
    grid, adapter = Grid(4, 7), unstack(random_adapter(1, 0))[0]
    z = torch.randn(2, grid.tokens, 32)
    kernel = adapter.conv.reshape(3, 3, 64, 64).permute(3, 2, 0, 1)

    def by_conv2d(tokens, shape):
        image = (tokens @ adapter.down + adapter.down_bias).mT.unflatten(2, shape)
        image = F.conv2d(image, kernel, adapter.conv_bias[0], padding=1)
        return F.gelu(image.flatten(2).mT) @ adapter.up + adapter.up_bias

    expected = torch.cat([by_conv2d(z[:, :1], (1, 1)), by_conv2d(z[:, 1:], grid.shape)], 1)
    torch.testing.assert_close(adapter(z, conv_taps(grid, z.device)), expected)


def test_the_papers_adapter_has_3_3_million_parameters():
    assert sum(stack.numel() for stack in initial_adapter(12, 768)) == 3_265_536


@pytest.mark.parametrize("name", ["fast", "paper"])
def test_each_row_of_a_batch_can_have_its_own_adapter(vit, name):
    profile, spectrograms = PROFILES[name], torch.randn(3, 128, 301)
    adapters = [random_adapter(profile.depth, seed) for seed in range(3)]
    mixed = [torch.stack(stacks, 1) for stacks in zip(*adapters, strict=True)]

    together = vit(spectrograms, profile, unstack(mixed))
    alone = [
        vit(x[None], profile, unstack(a))[0] for x, a in zip(spectrograms, adapters, strict=True)
    ]

    torch.testing.assert_close(together, torch.stack(alone), atol=1e-4, rtol=1e-4)
    assert not torch.allclose(alone[0], vit(spectrograms[:1], profile, unstack(adapters[1])))


def test_several_pooled_blocks_are_joined_in_order(vit):
    x, adapter = torch.randn(1, 128, 64), unstack(random_adapter(4, 0))
    both, *each = (
        vit(x, Profile((16, 16), "fta", "mean", blocks), adapter) for blocks in ((2, 4), (2,), (4,))
    )
    torch.testing.assert_close(both, torch.cat(each, 1))
