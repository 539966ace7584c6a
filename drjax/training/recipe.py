"""All that a step of training does besides its state and its batch, and the loss of each task."""

import dataclasses
from collections.abc import Callable, Mapping

import optax
from jaxtyping import Array, Float, Int

from drjax.model.architecture import Architecture, Compute
from drjax.model.heads import Head, mean_loss

Logits = Float[Array, "batch logits"]
Labels = Int[Array, " batch"]
MAIN_TASK = ""  # the grade, or the referral of a yes-or-no model


@dataclasses.dataclass(frozen=True)
class Recipe:
    """Everything that `train_step` needs besides the state and the batch.

    Args:
        architecture: The network's parts.
        compute: How the backbones run: the layout, the precision and the frozen stages.
        optimizer: An Optax optimiser. It must treat each weight separately, as Adam does.
        ema_steps: Roughly how many recent steps the exponential moving average of the weights
            covers. With 0, no average is kept.
        clip_norm: If above 0, gradients whose global norm is larger are scaled down to it.
        accumulation_steps: The number of parts in which each batch goes through the network.
        layer_decay: Each stage of a backbone learns at this multiple of the next stage's rate.
        task_weights: The weight of each further task's loss, by name. The default is 1.
        loss: A function of logits and labels that replaces the main head's own loss.
    """

    architecture: Architecture
    compute: Compute
    optimizer: optax.GradientTransformation
    ema_steps: float = 0
    clip_norm: float = 0
    accumulation_steps: int = 1
    layer_decay: float = 1
    task_weights: Mapping[str, float] = dataclasses.field(default_factory=dict)
    loss: Callable[[Logits, Labels], Float[Array, " batch"]] | None = None

    @property
    def head(self) -> Head:
        """The main task's, with the recipe's own loss if it has one."""
        head = self.architecture.find_head()
        return head if self.loss is None else head._replace(loss=self.loss, weights=None)

    def task_loss(
        self, task: str, logits: Logits, labels: Labels, masked: bool = True
    ) -> Float[Array, ""]:
        """If `masked`, the mean over the rows whose label is not -1, or 0 if there is none."""
        head = self.head if task == MAIN_TASK else self.architecture.find_task_heads()[task]
        return mean_loss(head, logits, labels, labels >= 0 if masked else None)

    def learning_rate_factor(self, depth: int) -> float:
        """For a parameter at this one of the `layer_depths`. It is 0 if that stage is frozen."""
        top = self.architecture.depth
        frozen = depth < min(self.compute.frozen_stages, top)
        return 0 if frozen else self.layer_decay ** (top - depth)
