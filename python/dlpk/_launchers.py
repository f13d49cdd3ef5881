"""What a launcher of several processes tells each of them through the environment."""

import os
import re
from typing import NamedTuple

from dlpk._errors import ArgumentError


class Launch(NamedTuple):
    rank: int
    world_size: int
    local_size: int | None  # the ranks on this machine
    binds_processors: bool  # whether each rank may have been given processors of its own
    local_rank: int | None = None  # which of the ranks on this machine


_OMPI = "OMPI_COMM_WORLD_"

# torchrun and MPI often run inside a Slurm step, so they come first. A batch script has
# SLURM_PROCID and SLURM_NTASKS though it is one process; only srun sets the step's variables.
# RANK always wins, as it does in torch.distributed, with which the loader must agree.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", False),
    (_OMPI + "RANK", _OMPI + "SIZE", _OMPI + "LOCAL_RANK", _OMPI + "LOCAL_SIZE", True),
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", True),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE", True),
)


def find() -> Launch | None:
    for rank_name, size_name, local_rank_name, local_name, binds in _LAUNCHERS:
        if not (os.environ.get(rank_name) and os.environ.get(size_name)):
            continue
        if rank_name == "SLURM_PROCID" and "SLURM_PTY_PORT" in os.environ:
            continue  # In the shell of 'srun --pty', the other tasks do not run this program.
        rank, size = _number(rank_name), _number(size_name)
        if rank >= size:
            raise ArgumentError(
                f"{rank_name} is {rank} but {size_name} is {size}; mend the environment, or pass "
                "rank and world_size"
            )
        # Slurm writes counts like "4(x2),3".
        local = re.match("[1-9][0-9]*", os.environ.get(local_name, ""))
        local_rank = _number(local_rank_name) if os.environ.get(local_rank_name) else None
        return Launch(rank, size, int(local[0]) if local else None, binds, local_rank)
    return None


def _number(name: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", os.environ[name].strip()):
        raise ArgumentError(
            f"{name} is {os.environ[name]!r}, which is no count; mend the environment, or pass "
            "rank and world_size"
        )
    return int(os.environ[name])
