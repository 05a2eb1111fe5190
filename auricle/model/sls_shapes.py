"""The SLS network's sizes. Free of torch, so that a task file can be checked without it."""

CHANNELS = (32, 64, 96, 192)
DEPTHS = (2, 2, 10, 6)
# The paper does not say. This is one of each kind, and fewer than any stage has tokens: OpenVINO
# 2026.5 fuses attention wrongly when there are as many tokens as heads.
HEADS = 2
MLP_RATIO = 4
STAGES = tuple(zip(CHANNELS, DEPTHS, (5, 5, 5, 3), strict=True))  # and the position kernel
FEATURES = CHANNELS[-1]

Shapes = dict[str, tuple[int, ...]]


def sls_shapes() -> Shapes:
    """The tensors of a network with one input channel and no classifier, by PyTorch's names."""
    first = CHANNELS[0]
    shapes = _conv("stem.0", 1, first) | _conv("stem.2", first, first)
    for stage, (width, depth, kernel) in enumerate(STAGES):
        if stage:
            shapes |= _conv(f"stages.{stage}.embed", CHANNELS[stage - 1], width)
        layers = {
            "norm1": (width,),
            "qkv": (3 * width, width),
            "proj": (width, width),
            "norm2": (width,),
            "fc1": (MLP_RATIO * width, width),
            "fc2": (width, MLP_RATIO * width),
        }
        for block in (f"stages.{stage}.blocks.{i}" for i in range(depth)):
            shapes |= _conv(f"{block}.position", 1, width, kernel)
            for name, shape in layers.items():
                shapes |= _layer(f"{block}.{name}", shape)
    return shapes | _layer("norm", (FEATURES,))


def _layer(name: str, shape: tuple[int, ...]) -> Shapes:
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def _conv(name: str, inputs: int, outputs: int, size: int = 3) -> Shapes:
    parts = "weight", "bias", "running_mean", "running_var"
    norm: Shapes = {f"{name}.norm.{part}": (outputs,) for part in parts}
    return {f"{name}.conv.weight": (outputs, inputs, size, size), **norm}
