"""The training scripts, as real jobs of several processes that talk over the loopback interface."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from itertools import compress
from pathlib import Path

import pytest
from support.packing import picture, write_tree

pytest.importorskip("torch")

pytestmark = pytest.mark.skipif(
    bool(os.environ.get("DLPK_SANITIZE")), reason="Python does not load an instrumented extension"
)

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[1] / "examples"
PATIENCE_SECONDS = 300

# Both leave a last step in which some rank has nothing but padding.
TRAIN_SAMPLES, VAL_SAMPLES = 73, 13
EPOCHS, CHECKPOINT_EVERY, KILLED_IN_STEP = 2, 2, 4


@pytest.fixture(scope="module")
def arguments(dlpack, tmp_path_factory):
    """What both scripts are told: two small packs, and a model that takes no time."""
    folder = tmp_path_factory.mktemp("training")
    for split, count in [("train", TRAIN_SAMPLES), ("val", VAL_SAMPLES)]:
        files = {f"class{n % 3}/{n}.jpg": picture(n, (48, 40)) for n in range(count)}
        dlpack("build", write_tree(folder / split, files), "-o", folder / f"{split}.dlpk")
    small = f"--model shufflenet_v2_x0_5 --size 32 --epochs {EPOCHS}".split()
    packs = [folder / "train.dlpk", folder / "val.dlpk"]
    return [*packs, *small, "--checkpoint-every", CHECKPOINT_EVERY]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Job:
    """A launcher and its workers, watched by observer/sitecustomize.py."""

    def __init__(self, command, ranks, stall, build, folder):
        self.ranks = ranks
        self.log = folder / f"batches-{ranks}.jsonl"
        self.output = folder / f"output-{ranks}.txt"
        self.log.touch()
        launchers = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "SLURM_", "OMPI_", "PMI_", "PET_")
        env = {name: text for name, text in os.environ.items() if not name.startswith(launchers)}
        env |= {
            "PYTHONPATH": f"{HERE / 'observer'}:{build / 'python'}",
            "OBSERVER_LOG": str(self.log),
            "OBSERVER_STALL": str(stall),
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(free_port()),
            "GLOO_SOCKET_IFNAME": "lo",
            "CUDA_VISIBLE_DEVICES": "",
            "OMP_NUM_THREADS": "1",
        }
        with self.output.open("w") as output:
            self.launcher = subprocess.Popen(
                [sys.executable, *map(str, command)],
                cwd=folder,
                env=env,
                stdout=output,
                stderr=subprocess.STDOUT,
            )

    def batches(self):
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]

    def steps(self, split):
        """For each step, the valid samples of all ranks. Every rank must have taken every step."""
        by_rank = [[] for _ in range(self.ranks)]
        for batch in self.batches():
            if batch["split"] == split:
                by_rank[batch["rank"]].append([*compress(batch["index"], batch["valid"])])
        return [sorted(sum(step, [])) for step in zip(*by_rank, strict=True)]

    def kill_when_stalled(self):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while len(workers := {b["pid"] for b in self.batches() if b["stalls"]}) < self.ranks:
            assert self.launcher.poll() is None, self.output.read_text()
            assert time.monotonic() < deadline, self.output.read_text()
            time.sleep(0.05)
        # Held still, the launcher cannot end its workers more gently first.
        self.launcher.send_signal(signal.SIGSTOP)
        for pid in workers:
            os.kill(pid, signal.SIGKILL)
        self.launcher.kill()
        assert self.launcher.wait() == -signal.SIGKILL

    def finish(self):
        assert self.launcher.wait(PATIENCE_SECONDS) == 0, self.output.read_text()
        return self.output.read_text()


@pytest.fixture
def start(build, tmp_path):
    jobs = []

    def start_job(command, ranks, stall=0):
        jobs.append(Job(command, ranks, stall, build, tmp_path))
        return jobs[-1]

    yield start_job
    for job in jobs:
        job.launcher.terminate()
        job.launcher.wait(PATIENCE_SECONDS)


def check_kill_and_resume(start, command):
    """Kills two processes one step past a checkpoint, and lets three finish."""
    killed = start(command(2), 2, stall=KILLED_IN_STEP)
    killed.kill_when_stalled()
    resumed = start(command(3), 3)
    output = resumed.finish()

    before, after = killed.steps("train"), sum(resumed.steps("train"), [])
    saved, unsaved = sum(before[:CHECKPOINT_EVERY], []), sum(before[CHECKPOINT_EVERY:], [])
    assert saved and unsaved and len(saved + unsaved) < TRAIN_SAMPLES
    first, second = (saved + after)[:TRAIN_SAMPLES], (saved + after)[TRAIN_SAMPLES:]
    assert sorted(first) == sorted(second) == list(range(TRAIN_SAMPLES))
    assert first != second

    assert sum(resumed.steps("val"), []) == list(range(VAL_SAMPLES)) * EPOCHS
    assert any(not all(b["valid"]) for b in resumed.batches() if b["split"] == "val")
    counted = re.findall(r"epoch (\d+): accuracy [\d.]+% \(\d+ of (\d+)\)", output)
    assert counted == [(str(epoch), str(VAL_SAMPLES)) for epoch in range(EPOCHS)]


def test_ddp_killed_with_two_processes_resumes_with_three(start, arguments):
    pytest.importorskip("torchvision")

    def command(ranks):
        torchrun = ["-m", "torch.distributed.run", "--nproc-per-node", ranks]
        loopback = ["--master-addr", "127.0.0.1", "--master-port", free_port()]
        return [*torchrun, *loopback, EXAMPLES / "train_ddp.py", *arguments, "--batch-size", 4]

    check_kill_and_resume(start, command)


def test_lightning_killed_with_two_processes_resumes_with_three(start, arguments):
    pytest.importorskip("torchvision")
    pytest.importorskip("lightning")

    def command(ranks):
        return [EXAMPLES / "train_lightning.py", *arguments, "--batch-size", 12, "--devices", ranks]

    check_kill_and_resume(start, command)
