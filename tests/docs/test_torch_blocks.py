"""Runs the docs' blocks that need PyTorch, in this process, since importing it takes seconds."""

import importlib

import PIL.Image
import pytest
from docs.pages import blocks

torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")

# What a block that only defines something is followed by.
USES = {"class Pairs(": "image, label = Pairs('train.dlpk', torchvision.transforms.ToTensor())[0]"}


def mask_rcnn(images, targets):
    """Checks what torchvision's does of its input, without the seconds of building one."""
    for image, target in zip(images, targets, strict=True):
        assert image.dtype == target["boxes"].dtype == torch.float32
        assert target["labels"].dtype == torch.int64 and target["labels"].min() > 0
        assert target["masks"].shape == (len(target["boxes"]), *image.shape[1:])


@pytest.mark.parametrize("block", [b for b in blocks("python") if "torch" in b.text], ids=str)
def test_python_with_torch(desk, build, monkeypatch, block):
    source = desk.prepare(block.page, block.text)
    source += "".join(use for start, use in USES.items() if start in source)
    if not torch.cuda.is_available():  # PyTorch needs more of a driver than the stand-in has
        source = source.replace('device="cuda"', 'device="cpu"')
    monkeypatch.syspath_prepend(build / "python")
    monkeypatch.chdir(desk.folder)
    for name in ("HOME", "AWS_ENDPOINT_URL", "AWS_CONFIG_FILE"):
        monkeypatch.setenv(name, desk.env[name])
    snippets = importlib.import_module("docs.snippets")
    names = snippets.given_names()
    train = names["dlpk"].torch.Loader("train.dlpk", 4, fields=["image", "label"], as_tuple=True)
    names |= {"torch": torch, "torchvision": torchvision, "PIL": PIL, "mask_rcnn": mask_rcnn}
    snippets.run(source, {**names, "train": train, "model": torch.nn.Linear(1, 1)})
