"""Which arithmetic this CPU gets right, and gains from."""

from functools import cache

import numpy as np

from auricle.defaults import Precision
from auricle.engine.openvino.runtime import core, ops, ov
from auricle.errors import BadSetting

TYPES = {"bf16": ov.Type.bf16, "fp16": ov.Type.f16, "fp32": ov.Type.f32}


def choose_floats(wanted: Precision) -> str:
    """What floats run in: a whole graph, or an int8 graph's adapters and attention."""
    capabilities = _capabilities()
    if wanted == "fp32":
        return wanted
    if "BF16" in capabilities:
        return "bf16"
    if wanted == "bf16":
        raise BadSetting("Cannot run in bf16: this CPU has no bf16. Use --precision auto.")
    return "fp16" if _is_arm() and "FP16" in capabilities else "fp32"


def serves_int8(wanted: Precision) -> bool:
    """On x86, int8 that is exact is VNNI's, and fast. On ARM, OpenVINO simulates it in floats."""
    if wanted != "auto":
        return wanted == "int8"
    return not _is_arm() and int8_is_exact()


@cache
def int8_is_exact() -> bool:
    """Older CPUs sum pairs of int8 products in 16 bits. Try the largest product and see."""
    x = ops.parameter([16, 64], np.float32)
    low, high, step = np.float32(0), np.float32(1), np.float32(1 / 127)
    weight = ops.multiply(ops.convert(np.full((64, 64), 127, np.int8), np.float32), step)
    product = ops.matmul(ops.fake_quantize(x, low, high, low, high, 256), weight, False, True)
    compiled = core.compile_model(ov.Model([product], [x]), "CPU", {"INFERENCE_NUM_THREADS": 1})
    return np.allclose(compiled(np.ones((16, 64), np.float32))[0], 64, rtol=0.02)


def _capabilities() -> list[str]:
    return core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def _is_arm() -> bool:
    return "arm" in core.get_property("CPU", "DEVICE_ARCHITECTURE")
