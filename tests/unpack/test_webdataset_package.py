"""The webdataset package reads the shards that `dlpack unpack` writes."""

import numpy as np
import pytest
from support.packing import make_pack, picture, rows

pytest.importorskip("torch")
webdataset = pytest.importorskip("webdataset")


def read(folder):
    return webdataset.WebDataset([str(p) for p in sorted(folder.iterdir())], shardshuffle=False)


def test_labels_decode_to_what_the_pack_holds(dlpack, build, tmp_path):
    pack = make_pack(build, tmp_path, "fields")
    dlpack("unpack", pack, "-o", tmp_path / "out", "--to", "webdataset")
    [row], [sample] = rows(dlpack, pack), list(read(tmp_path / "out").decode("pil"))
    assert sample["jpg"].size == (24, 16) and sample["depth.png"].size == (3, 2)
    assert (sample["cls"], sample["txt"]) == (row["label"], row["text"])
    assert all(sample[f"{name}.json"] == row[name] for name in ("captions", "polygons", "runs"))
    for name in ("boxes", "keypoints", "grid", "huge", "flag", "multi_label"):
        array = sample[f"{name}.npy"]
        assert np.array_equal(array, np.array(row[name], array.dtype))
    assert sample["mask.npy.gz"].shape == (16, 24)


def test_no_key_joins_or_hides_samples(dlpack, build, tmp_path):
    keys = ["a.b.jpg", "a.c.jpg", "a.c.jpg", "a.c.png", "", ".jpg", "__x__/a.jpg", "b/", "d" * 300]
    arguments = ["-o", tmp_path / "out", "--to", "webdataset", "--shard-samples", 4]
    dlpack("unpack", make_pack(build, tmp_path, "keys", *keys), *arguments)
    assert len(list((tmp_path / "out").iterdir())) == 3
    wanted = [picture() + bytes([number]) for number in range(len(keys))]
    assert [sample["jpg"] for sample in read(tmp_path / "out")] == wanted
