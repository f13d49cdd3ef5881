"""Seeds and runs fuzz targets: for a time each, or else for a fixed series of inputs."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
DEFAULT_FLAGS = ["-runs=2000", "-timeout=60", "-rss_limit_mb=4096", "-print_final_stats=1"]
QUICK_FLAGS = ["-seed=1", "-reload=0"]
# Every input of a source is written to files, and its pack is synced.
IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


def make_seeds(build, pool):
    root = build / "seeds"
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir()
    env = {**os.environ, "PYTHONPATH": str(HERE.parent), "DLPK_BUILD": str(build)}

    def run(script):
        subprocess.run([sys.executable, script, root], env=env, check=True)

    list(pool.map(run, sorted(HERE.glob("seeds_*.py"))))


def command_of(build, name, seconds, corpus):
    """Of two values for a flag, libFuzzer takes the later."""
    options, dictionary = HERE / f"{name}.options", HERE / f"{name}.dict"
    return [
        build / f"fuzz_{name}",
        *DEFAULT_FLAGS,
        *(options.read_text().split() if options.exists() else []),
        *([f"-dict={dictionary}"] if dictionary.exists() else []),
        *(["-runs=-1", f"-max_total_time={seconds}"] if seconds else QUICK_FLAGS),
        f"-artifact_prefix={build}/findings/{name}-",
        corpus,
        build / "seeds" / name,
    ]


def run_target(build, name, seconds):
    log = build / "logs" / f"{name}.log"
    with (
        tempfile.TemporaryDirectory(prefix="dlpk-fuzz-", dir=IN_MEMORY) as scratch,
        log.open("w") as out,
    ):
        corpus = (build / "corpus" if seconds else Path(scratch)) / name
        corpus.mkdir(parents=True, exist_ok=True)
        env = {"UBSAN_OPTIONS": "print_stacktrace=1", **os.environ, "TMPDIR": scratch}
        command = command_of(build, name, seconds, corpus)
        status = subprocess.run(command, stdout=out, stderr=out, env=env).returncode
    text = log.read_text(errors="replace")
    done = re.search(r"^#(\d+)\s+DONE\s+cov: (\d+)", text, re.MULTILINE)
    if status == 0 and done:
        print(f"{name}: {done[1]} inputs reached {done[2]} edges", flush=True)
        return True
    print(*text.splitlines()[-120:], f"{name}: FAILED; see {log}", sep="\n", flush=True)
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--seconds", type=int)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    build = options.build.resolve()
    for folder in ("findings", "logs"):
        (build / folder).mkdir(exist_ok=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        make_seeds(build, pool)
        passed = list(pool.map(lambda n: run_target(build, n, options.seconds), options.names))
    print(f"{passed.count(True)} passed, {passed.count(False)} failed")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
