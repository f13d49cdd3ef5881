"""What `dlpack --version` says of the build and of the machine."""

import re

import pytest


def lines_of(done):
    first, *others = done.stdout.splitlines()
    assert re.fullmatch(r"dlpack \d+\.\d+\.\d+", first)
    return "\n".join(" ".join(line.split()) for line in others)


@pytest.fixture
def version(dlpack, standin):
    return lambda cpu="", **settings: lines_of(
        dlpack("--version", env={"DLPK_CPU": cpu, **standin.env(**settings)})
    )


def test_the_cpu_level_follows_the_processor_and_its_cap(version):
    level = re.search(r"^CPU level (c|avx2|avx512), \d+ usable", version(), re.MULTILINE)[1]
    assert ("CPU level c" + f" (DLPK_CPU caps it from {level})" * (level != "c")) in version("c")
    assert "CPU DLPK_CPU is 'sse'" in version("sse")


def test_the_gpu_code_is_what_was_built(version, build):
    fatbin = (build / "obj/fatbin-name").read_text().strip()
    [line] = [line for line in version().splitlines() if line.startswith("GPU code")]
    if fatbin:
        targets = re.findall(r"-(\d+)", fatbin)
        assert re.findall(r"sm_(\d+)", line) == [*targets, "75"]
    else:
        assert "none" in line and "without GPU code" in version()


def test_each_gpu_is_listed_and_gets_no_context(dlpack, standin):
    done = dlpack("-V", env=standin.env(devices=3, version=13020, capability=86, trace=1))
    assert "driver for CUDA 13.2, with 3 GPUs" in lines_of(done)
    assert re.findall(r"device GPU (\d) \(.*, sm_86,", lines_of(done)) == ["0", "1", "2"]
    assert "cuDeviceGetName" in done.stderr and "Ctx" not in done.stderr


@pytest.mark.parametrize(
    "settings, words",
    [
        ({"devices": 0}, "CUDA_VISIBLE_DEVICES"),
        ({"init_error": 34}, "stub"),
        ({"init_error": 803}, "does not start"),
        ({"fail": 1, "only": "cuDeviceGetName"}, "cuDeviceGetName"),
    ],
)
def test_a_machine_without_a_usable_gpu_says_why(version, settings, words):
    said = version(**settings)
    assert words in said and "device to cpu" not in said


@pytest.mark.gpu_kernels
def test_a_gpu_that_cannot_run_the_code_says_why(version):
    assert "cannot decode" not in version(version=99000, capability=75)
    assert "as it is older than" in version(version=99000, capability=70)
    assert "as the driver is older" in version(version=11000)
