"""The loader that yields PyTorch tensors, and finds its rank by itself."""

import os

import numpy as np
import torch
import torch.distributed

from dlpk import _launchers, _loader, _native
from dlpk._dataset import Dataset
from dlpk._engine import Placement
from dlpk._errors import ArgumentError
from dlpk._launchers import Launch

__all__ = ["Loader"]


class Loader(_loader.Loader):
    """A `dlpk.Loader` that yields torch tensors, without a copy. It takes the same arguments.

    Rank and world size come from `torch.distributed` or else from the launcher's environment. They
    are looked up when a pass starts, so the loader may be made before the process group.
    `world_size=1` turns sharding off. The ranks of a machine share out its processors.
    """

    # A loop may call len() at every step, and sharing out takes a while.
    _share: tuple[Launch, int] | None = None

    def _placement(self, dataset: Dataset, loading: bool) -> Placement:
        needs_ranks = self._world_size != 1 and (self._rank is None or not self._world_size)
        try:
            launch = _current_launch()
        except ArgumentError:
            if needs_ranks:
                raise
            launch = _ALONE
        if self._share is None or self._share[0] != launch:
            self._share = launch, self._threads or _share_of_processors(dataset, launch)
        threads = self._share[1]
        if not needs_ranks:
            return Placement(self._rank or 0, self._world_size, threads)

        world_size = self._world_size or launch.world_size
        rank = launch.rank if self._rank is None else self._rank
        if world_size == launch.world_size and rank < world_size:
            return Placement(rank, world_size, threads)
        if not loading:
            return Placement(0, world_size, threads)
        raise ArgumentError(
            f"the job has {launch.world_size} process(es), which does not fit "
            + (f"world_size={world_size}" if self._world_size else f"rank={rank}")
            + "; give both rank and world_size, or neither"
        )

    def _check_dtype(self, name: str) -> None:
        """PyTorch has them all."""

    def _tensor(self, numbers: "_native.Numbers") -> torch.Tensor:
        if numbers[2] == "bfloat16":
            bits = _loader.borrow(numbers, np.dtype(np.int16))
            return torch.from_numpy(bits).view(torch.bfloat16)
        return torch.from_numpy(_loader.borrow(numbers, np.dtype(numbers[2])))


_ALONE = Launch(rank=0, world_size=1, local_size=None, binds_processors=False)


def _current_launch() -> Launch:
    launch = _launchers.find() or _ALONE
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        rank, world_size = torch.distributed.get_rank(), torch.distributed.get_world_size()
        # Ranks that the program started itself are not those that the launcher counted.
        known = launch if launch.world_size == world_size else _ALONE
        return known._replace(rank=rank, world_size=world_size)
    return launch


def _share_of_processors(dataset: Dataset, launch: Launch) -> int:
    """The threads for one rank, or 0 if it has the machine to itself."""
    if launch.world_size == 1:
        return 0
    gpus = torch.cuda.device_count()
    neighbours = launch.local_size or min(launch.world_size, gpus or launch.world_size)
    # The library's default heeds the processor mask and a container's quota.
    probe = _native.loader_create(dataset._live(), fields=(b"index",))
    usable: int = _native.loader_stats(probe)["threads"]
    shared = (os.cpu_count() or usable) if launch.binds_processors else usable
    return max(1, min(usable, shared // neighbours))
