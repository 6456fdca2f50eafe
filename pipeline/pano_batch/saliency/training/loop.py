"""The optimisation loop, with checkpoints. Each step is seeded by its number, so a resumed run equals a whole one."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pano_batch.errors import PanoError, UsageError
from pano_batch.saliency.networks.files import read_tensors, write_tensors

_CHECKPOINT_EVERY_S = 30


def optimize(
    module: nn.Module,
    loss_of: Callable[[np.random.Generator, int], Tensor],
    *,
    rates: Mapping[nn.Module, float],
    steps: int,
    seed: int = 0,
    most_gradient: float | None = None,
    checkpoint: Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Iterator[tuple[int, float]]:
    """Yields each step's number and loss. `rates` gives the peak learning rate of each trained part of `module`."""
    groups = [{"params": list(part.parameters())} for part in rates]
    optimizer = torch.optim.AdamW(groups, weight_decay=0)
    run = {"steps": steps, "seed": seed, **(settings or {})}
    first = _restore(checkpoint, module, optimizer, run) if checkpoint and checkpoint.exists() else 0
    saved_at = time.monotonic()
    for step in range(first, steps):
        share = min(1, (step + 1) / (0.05 * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
        for group, rate in zip(optimizer.param_groups, rates.values(), strict=True):
            group["lr"] = rate * share
        random = np.random.default_rng([seed, step])
        torch.manual_seed(int(random.integers(2**31)))
        optimizer.zero_grad()
        loss = loss_of(random, step)
        if not loss.isfinite():
            raise PanoError(f"the loss is not finite at step {step}: lower the learning rate")
        loss.backward()
        if most_gradient:
            nn.utils.clip_grad_norm_(module.parameters(), most_gradient)
        optimizer.step()
        if checkpoint and (step + 1 == steps or time.monotonic() - saved_at > _CHECKPOINT_EVERY_S):
            moments = optimizer.state_dict()["state"]
            tensors = {f"adam {index} {key}": value for index, state in moments.items() for key, value in state.items()}
            write_tensors(checkpoint, {**module.state_dict(), **tensors}, {"run": run, "done": step + 1})
            saved_at = time.monotonic()
        yield step, loss.item()


def _restore(checkpoint: Path, module: nn.Module, optimizer: torch.optim.Optimizer, run: dict[str, Any]) -> int:
    tensors, header = read_tensors(checkpoint)
    if changed := [name for name in run if header.get("run", {}).get(name) != run[name]]:
        raise UsageError(f"{checkpoint} is from a run with other {', '.join(changed)}: repeat that call or delete it")
    moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for name in [name for name in tensors if name.startswith("adam ")]:
        _, index, key = name.split()
        moments[int(index)][key] = tensors.pop(name)
    module.load_state_dict(tensors)
    optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})
    return int(header["done"])
