"""The Muon optimizer (Jordan et al. 2024), in float32."""

from typing import Any

import torch
from timm.optim.muon import get_lr_scale, zeropower_via_newtonschulz
from torch import Tensor
from torch.optim import AdamW

_MOMENTUM = 0.95
_NEWTON_SCHULZ_COEFFICIENTS = [(3.4445, -4.775, 2.0315)]
_NEWTON_SCHULZ_STEP_COUNT = 5
_MIN_MATRIX_SIZE = 20  # excludes the stem, depthwise filters and output layers


class Muon(AdamW):
    """Orthogonalizes the momentum of each hidden weight matrix, and uses AdamW for the rest.

    Updates have the root mean square of AdamW's, so both take the same learning rate. The
    implementations in PyTorch and timm compute in bfloat16, which most CPUs only emulate.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Update the parameters. The gradients of the hidden matrices are set to None."""
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None and _is_hidden_matrix(parameter):
                    self._update_matrix(parameter, group["lr"], group["weight_decay"])
        return super().step(closure)

    def _update_matrix(self, parameter: Tensor, learning_rate: float, weight_decay: float) -> None:
        gradient, parameter.grad = parameter.grad, None
        assert gradient is not None
        if not (state := self.state[parameter]):
            # `AdamW.load_state_dict` requires "step" in every parameter's state.
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(parameter))
        momentum = state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
        update = zeropower_via_newtonschulz(
            gradient.lerp(momentum, _MOMENTUM).flatten(1),
            _NEWTON_SCHULZ_STEP_COUNT,
            _NEWTON_SCHULZ_COEFFICIENTS,
            dtype=torch.float32,
        )
        parameter.mul_(1 - learning_rate * weight_decay)
        parameter.sub_(
            update.reshape(parameter.shape), alpha=learning_rate * get_lr_scale(update.shape)
        )


def _is_hidden_matrix(parameter: Tensor) -> bool:
    return parameter.ndim > 1 and min(parameter.shape[:2]) >= _MIN_MATRIX_SIZE
