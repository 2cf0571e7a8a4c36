"""How the rows of the weights are shared among the processes of a `torch.distributed` group."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

import samebits as sb


class Ranks:
    """A row of weights gives one column of a product, whoever holds it, so the sharing changes no bit."""

    def __init__(self, group: Any = None) -> None:
        # A strong reference would keep the group's threads running after `destroy_process_group`, and one
        # that then drops a tensor while Python exits aborts the process.
        self._group = None if group is None else weakref.ref(group)
        self.rank: int = 0 if group is None else group.rank()
        self.count: int = 1 if group is None else group.size()

    def share(self, total: int, unit: int = 1, rank: int | None = None) -> range:
        """A rank's part of `total` rows, in whole units. If some rank would have none, each has them all."""
        units, rank = total // unit, self.rank if rank is None else rank
        if units < self.count:
            return range(total)
        return range(units * rank // self.count * unit, units * (rank + 1) // self.count * unit)

    def gather(self, x: sb.Array, total: int, unit: int = 1) -> sb.Array:
        """All the columns, from each rank's share of them."""
        widths = [len(self.share(total, unit, rank)) for rank in range(self.count)]
        if widths[0] == total:
            return x
        import torch

        group = self._group and self._group()
        if group is None:
            raise sb.errors.ValueError("the process group that this model was loaded with has been destroyed")
        on_gpu = "nccl" in torch.distributed.get_backend(group) and x.device.name.startswith("cuda")
        own = torch.from_dlpack(x) if on_gpu else torch.from_numpy(np.array(x))
        padded = torch.nn.functional.pad(own, (0, max(widths) - own.shape[1]))
        parts = [torch.empty_like(padded) for _ in widths]
        torch.distributed.all_gather(parts, padded, group=group)
        whole = torch.cat([part[:, :width] for part, width in zip(parts, widths, strict=True)], dim=1)
        return sb.asarray(whole, device=x.device)
