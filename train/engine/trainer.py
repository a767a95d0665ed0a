"""The training loop, on Accelerate, with periodic validation and checkpoints."""

import logging
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor
from torch.utils.data import DataLoader
from tqdm import tqdm

from cxr_demo.inference.devices import get_worker_count
from cxr_demo.models.factory import Network, get_stages

from ..config import TrainingConfig
from ..datasets.dataset import ChestXrayDataset
from ..datasets.samplers import WeightedBatchSampler
from ..randomness import seed_everything
from ..sample import Batch, collate_samples
from ..transforms.pipeline import BatchTransform
from .checkpoint import Checkpoint, History, save_checkpoint
from .optimizer import build_optimizer, build_scheduler, find_frozen_modules

CHECKPOINT_INTERVAL_SECONDS = 30.0
_VALIDATION_COUNT = 5
_MIN_VALIDATION_INTERVAL = 50  # steps

logger = logging.getLogger(__name__)


def create_accelerator(device: str) -> Accelerator:
    """Return an accelerator with mixed precision where the hardware has it natively."""
    if device == "cuda":
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    else:
        has_bf16 = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
        precision = "bf16" if device == "cpu" and has_bf16 else "no"
    return Accelerator(cpu=device == "cpu", mixed_precision=precision)


@dataclass
class Trainer:
    """Trains the unfrozen parameters of `network` in place.

    Args:
        compute_loss: Maps the network's output and the batch to a scalar.
        validate: Returns the validation scores by name. The network is in eval mode.
        settings: Stored in each checkpoint, to identify the run.
    """

    network: Network
    dataset: ChestXrayDataset
    transform: BatchTransform
    compute_loss: Callable[[Any, Batch], Tensor]
    validate: Callable[[], dict[str, float]]
    config: TrainingConfig
    accelerator: Accelerator
    checkpoint_path: Path
    settings: dict[str, Any]

    def run(self, checkpoint: Checkpoint | None = None) -> History:
        """Train from `checkpoint`, or from the start, and return the validation history."""
        accelerator, network, stages = self.accelerator, self.network, get_stages(self.network)
        stage_index = len(stages) - 1
        step_count = self.config.count_steps(
            stage_index, len(self.dataset), accelerator.num_processes
        )
        network.to(accelerator.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        optimizer = build_optimizer(stages, self.config, accelerator.device.type)
        scheduler = build_scheduler(optimizer, self.config, step_count)
        if checkpoint:
            network.load_state_dict(checkpoint.model)
            optimizer.load_state_dict(checkpoint.optimizer)
            scheduler.load_state_dict(checkpoint.scheduler)
        history = checkpoint.history if checkpoint else []
        steps = range(checkpoint.step + 1 if checkpoint else 1, step_count + 1)
        seed = (self.config.seed, stage_index, accelerator.process_index)
        model, optimizer = accelerator.prepare(network, optimizer)
        frozen_modules = find_frozen_modules(network)
        validation_interval = max(_MIN_VALIDATION_INTERVAL, -(-step_count // _VALIDATION_COUNT))
        losses, checkpoint_time = [], time.monotonic()
        batches = tqdm(
            self._create_loader(steps, seed),
            desc=self.checkpoint_path.parent.name,
            total=step_count,
            initial=steps.start - 1,
            disable=not accelerator.is_main_process,
            mininterval=2,
        )
        network.eval()
        for step, batch in enumerate(batches, steps.start):
            seed_everything(*seed, step)
            batch = self.transform(batch.to(accelerator.device), step / step_count)
            network.train()
            for module in frozen_modules:
                module.eval()
            loss = self.compute_loss(model(batch.image), batch)
            accelerator.backward(loss)
            accelerator.clip_grad_norm_(model.parameters(), self.config.max_gradient_norm)
            optimizer.step()
            optimizer.zero_grad()
            scheduler.step()
            network.eval()
            if not accelerator.is_main_process:
                continue
            losses.append(loss.detach())
            if step == step_count or step % validation_interval == 0:
                scores = {"step": step, "loss": torch.stack(losses).mean().item()} | self.validate()
                logger.info("  ".join(f"{name} {value:.4g}" for name, value in scores.items()))
                history.append(scores)
                losses = []
            elapsed_seconds = time.monotonic() - checkpoint_time
            if step == step_count or elapsed_seconds > CHECKPOINT_INTERVAL_SECONDS:
                state = Checkpoint(
                    self.settings,
                    step,
                    history,
                    model=network.state_dict(),
                    optimizer=optimizer.state_dict(),
                    scheduler=scheduler.state_dict(),
                )
                save_checkpoint(self.checkpoint_path, state)
                checkpoint_time = time.monotonic()
        accelerator.unwrap_model(model, keep_fp32_wrapper=False)
        accelerator.free_memory()
        return history

    def _create_loader(self, steps: range, seed: tuple[int, ...]) -> DataLoader:
        # Workers help only beside a GPU, and they reach the cache's unnamed file only by forking.
        uses_workers = self.accelerator.device.type == "cuda" and sys.platform == "linux"
        sampler = WeightedBatchSampler(self.dataset.weights, self.config.batch_size, steps, seed)
        return DataLoader(
            self.dataset,
            batch_sampler=sampler,
            collate_fn=collate_samples,
            num_workers=get_worker_count() if uses_workers else 0,
            multiprocessing_context="fork" if uses_workers else None,
        )
