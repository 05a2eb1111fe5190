"""The SLS network, as a training run uses it."""

import torch
from torch import Tensor

from auricle.model.sls import SlsNet
from auricle.model.sls_layout import FEATURES, sls_shapes
from auricle.store.task_file import TaskFile, Tensors
from auricle_training.body import Body

_DROP_PATH = 0.1
_TOKENS = 32  # a window's activations are about those of so many of the backbone's tokens


class Standalone(Body):
    def __init__(self, device: str, earlier: TaskFile | None = None) -> None:
        super().__init__(device, FEATURES, _TOKENS)
        self.sls = SlsNet(in_chans=1, num_classes=0, drop_path_rate=_DROP_PATH)
        if earlier:
            self.sls.load_state_dict({name: torch.tensor(t) for name, t in earlier.sls.items()})
        self.to(self.device)

    def forward(self, spectrograms: Tensor) -> Tensor:
        # Measured in float32, as it is served.
        mixed = self.training and self.dtype != torch.float32
        with torch.autocast(self.device.type, torch.bfloat16, enabled=mixed):
            return self.sls(spectrograms[:, None]).float()

    def settle(self) -> Tensors:
        state, tensors = self.sls.state_dict(), {}
        for name in sls_shapes():
            rounded = state[name].half() if state[name].ndim > 1 else state[name].clone()
            state[name].copy_(rounded)
            tensors[f"sls.{name}"] = rounded.cpu().numpy()
        return tensors
