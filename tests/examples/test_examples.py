"""The example programs."""

import json
import os
import re
import subprocess

import pytest
from PIL import Image, JpegImagePlugin


@pytest.fixture(scope="module")
def example(build):
    def run(name, *arguments, status=0):
        command = [build / "examples" / name, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="module")
def pictures(example, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples") / "my pictures"
    example("make_pictures", folder, 4)
    return folder


def accuracy_of(done):
    return float(re.search(r"held-out accuracy: ([\d.]+)%", done.stdout)[1])


@pytest.mark.skipif(bool(os.environ.get("DLPK_SANITIZE")), reason="it takes minutes instrumented")
def test_the_trainer_learns_cifar(dlpack, example, data, tmp_path):
    dlpack("build", data / "cifar10-test.tar.zst", "-o", tmp_path / "cifar.dlpk")
    assert accuracy_of(example("train", tmp_path / "cifar.dlpk")) > 35


def test_the_writer_makes_a_pack_that_can_be_learnt(dlpack, example, tmp_path):
    pack = tmp_path / "squares.dlpk"
    example("write", pack)
    info = json.loads(dlpack("info", pack, "--json").stdout)
    assert (info["samples"], info["classes"]) == (16, ["dark", "bright"])
    assert accuracy_of(example("train", pack, pack)) > 85
    assert "squares.dlpk" in example("write", pack, status=1).stderr


def test_the_trainer_refuses_packs_that_do_not_suit(dlpack, example, pictures, tmp_path):
    flat, classes, other = (tmp_path / f"{name}.dlpk" for name in ("flat", "classes", "other"))
    dlpack("build", pictures / "rings", "-o", flat)
    dlpack("build", pictures, "-o", classes)
    example("write", other)
    assert "nothing to learn" in example("train", flat, status=3).stderr
    assert "different classes" in example("train", classes, other, status=1).stderr


def test_generated_pictures_resemble_web_photos(example, pictures):
    paths = sorted(pictures.glob("*/*.jpg"))
    assert len(paths) == 20
    samplings = set()
    for path in paths:
        with Image.open(path) as image:
            assert max(image.size) == 500
            assert 1 < 8 * path.stat().st_size / (image.width * image.height) < 10
            samplings.add(JpegImagePlugin.get_sampling(image))
    assert samplings == {0, 2}  # 4:4:4 and 4:2:0
    assert "exists" in example("make_pictures", pictures, status=1).stderr
