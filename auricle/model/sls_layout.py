"""The SLS network's sizes. Free of torch, so that a task file can be checked without it."""

CHANNELS = (32, 64, 96, 192)
DEPTHS = (2, 2, 10, 6)
# The paper does not say. This is one of each kind, and fewer than any stage has tokens: OpenVINO
# 2026.5 fuses attention wrongly when there are as many tokens as heads.
HEADS = 2
MLP_RATIO = 4
FEATURES = CHANNELS[-1]

Shapes = dict[str, tuple[int, ...]]


def sls_shapes() -> Shapes:
    """The tensors of a network with one input channel and no classifier, by PyTorch's names."""
    first = CHANNELS[0]
    shapes = _reduction("stem.0", 1, first // 2) | _reduction("stem.2", first // 2, first)
    for stage, (width, depth) in enumerate(zip(CHANNELS, DEPTHS, strict=True)):
        if stage:
            shapes |= _reduction(f"stages.{stage}.embed", CHANNELS[stage - 1], width)
        layers = {
            "position": (width, 1, 3, 3),
            "norm1": (width,),
            "qkv": (3 * width, width),
            "proj": (width, width),
            "norm2": (width,),
            "fc1": (MLP_RATIO * width, width),
            "fc2": (width, MLP_RATIO * width),
        }
        for block in range(depth):
            for name, shape in layers.items():
                shapes |= _layer(f"stages.{stage}.blocks.{block}.{name}", shape)
    return shapes | _layer("norm", (FEATURES,))


def _layer(name: str, shape: tuple[int, ...]) -> Shapes:
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def _reduction(name: str, inputs: int, outputs: int) -> Shapes:
    parts = "weight", "bias", "running_mean", "running_var"
    norm: Shapes = {f"{name}.norm.{part}": (outputs,) for part in parts}
    return {f"{name}.conv.weight": (outputs, inputs, 3, 3), **norm}
