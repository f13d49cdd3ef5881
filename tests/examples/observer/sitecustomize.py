"""With this folder on PYTHONPATH, every process of a job reports what its loaders deliver.

A line for each batch goes to the file OBSERVER_LOG. A process that is handed its training batch
number OBSERVER_STALL stops there for good, so a test can kill the job at a known point.
"""

import itertools
import json
import os
import sys
import time
from pathlib import Path

import dlpk

create = dlpk.Loader.__init__


def create_observed(loader, pack, *arguments, **options):
    split = Path(pack).stem
    steps = itertools.count(1)

    def observe(batch):
        stalls = split == "train" and next(steps) == int(os.environ["OBSERVER_STALL"])
        line = {
            "pid": os.getpid(),
            "rank": sys.modules["torch"].distributed.get_rank(),
            "split": split,
            "stalls": stalls,
            "index": batch["index"].tolist(),
            "valid": batch["valid"].tolist(),
        }
        with open(os.environ["OBSERVER_LOG"], "a") as log:
            log.write(json.dumps(line) + "\n")
        if stalls:
            time.sleep(600)
            os._exit(1)  # the test has died
        return batch

    create(loader, pack, *arguments, **options, transform=observe)


dlpk.Loader.__init__ = create_observed
