"""A folder in which the docs' blocks find their data, and a server for their URLs."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from docs.pages import ROOT
from support.packing import write_tree
from support.servers import Nginx

from docs import world

# Every folder of every bucket holds this one pack.
LISTING = """
    if ($args ~ "list-type=2") {
        return 200
            "<ListBucketResult><Contents><Key>train/a.dlpk</Key></Contents></ListBucketResult>";
    }
    rewrite ^/(my-)?bucket/train/a.dlpk$ /train.dlpk;
"""

# The docs are the same in every build.
collect_ignore_glob = ["*.py"] if os.environ.get("DLPK_SANITIZE") else []


@pytest.fixture(scope="session")
def datasets(dlpack, tmp_path_factory):
    folder = write_tree(tmp_path_factory.mktemp("docs"), world.files())
    for name, source in world.PACKS.items():
        (folder / name).parent.mkdir(exist_ok=True)
        dlpack("build", *source.split(), "-o", name, cwd=folder)
    return folder


@pytest.fixture(scope="session")
def server(datasets, tmp_path_factory):
    root = tmp_path_factory.mktemp("www")
    (root / "scratch").mkdir()
    for name in ("train.dlpk", "val.tar.gz"):
        shutil.copy(datasets / name, root)
    with Nginx(root, tmp_path_factory.mktemp("nginx"), LISTING) as running:
        yield running


class Desk:
    """Where one block runs. Its hosts and absolute paths are replaced by the test's own."""

    def __init__(self, folder, datasets, server, build):
        self.folder, self.datasets, self.server = folder, datasets, server
        self.env = {
            "PATH": f"{build}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": f"{build / 'python'}:{ROOT / 'tests'}",
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "no_proxy": "127.0.0.1",
            "URL": f"{server.url}/val.tar.gz",
            "AWS_ENDPOINT_URL": server.url,
            "AWS_CONFIG_FILE": str(folder / "aws-config"),
        }
        (folder / "aws-config").write_text("[profile lab]\nregion = eu-west-1\n")

    def prepare(self, page, text):
        """Lays out the page's data, and returns the text to run."""
        for path in self.datasets.iterdir():
            own = self.datasets / f"{Path(page).name} {path.name}"
            (self.folder / path.name).symlink_to(own if own.exists() else path)
        text = re.sub(r"\bhttps?://[^/\s\"']+", self.server.url, text)
        start = r"""(?<![^\s"'=<>(])"""
        stray = re.search(start + r"(\.\./|/(?!srv/www/|scratch/|dev/null\b)[a-z]+)", text)
        assert not stray, f"{stray[0]} lies outside the test's folder"
        text = re.sub(start + "/scratch/", f"{self.folder}/", text)
        return re.sub(start + "/srv/www/", f"{self.server.root}/", text)


@pytest.fixture
def desk(tmp_path, datasets, server, build):
    return Desk(tmp_path, datasets, server, build)
