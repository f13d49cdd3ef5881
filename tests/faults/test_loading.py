"""Each allocation and system call of a reader fails in turn. The numbers are those of dlpk.h."""

import pytest

CROP = "pipeline=random_resized_crop(8) | hflip"
SKIP = "on_error=1"
ONE_TRY = {"DLPK_HTTP_RETRIES": "0"}


@pytest.mark.parametrize("io", ["io=0", "io=1", "io=2"])
def test_single_samples(sweep, packs, io):
    assert "pixels" in sweep("load", packs / "parts", packs / "ra[w].dlpk", io, "samples=7")
    assert "polygons" in sweep("load", packs / "objects.dlpk", io, "samples=2")


@pytest.mark.parametrize(
    "options",
    [
        (CROP, SKIP, "io=2"),
        (CROP, "io=2", "threads=3", "shuffle=1", "restore=1", "then=resize((4, 4))"),
        (CROP, SKIP, "io=2", "shuffle=2", "world_size=2", "reuse=2", "restore=1"),
        (CROP, SKIP, "filter=label == 'dog' or width > 30", "weighting=3", "trace=out/t.json"),
        ("pipeline=resize(8)", SKIP, "io=2", "collate=1", "group_by=1", "scaled_decode=1"),
        (f"{CROP} | rand_augment | blur | normalize | mixup", "view=center_crop(4) | one_hot"),
    ],
)
def test_batches(sweep, packs, options):
    assert "image" in sweep("load", packs / "parts", *options)


@pytest.mark.parametrize(
    "options",
    [
        ("pipeline=mosaic(16) | affine(10)", "field=image", "field=boxes", "field=instance_masks"),
        ("pipeline=resize(8) | hflip | filter_boxes", "collate=2", "filter=box_count > 0"),
    ],
)
def test_labels(sweep, packs, options):
    assert "boxes" in sweep("load", packs / "objects.dlpk", SKIP, "io=2", *options)


@pytest.mark.parametrize("on_error", ["on_error=0", SKIP])
def test_a_sample_that_is_damaged(sweep, packs, on_error):
    said = sweep("load", packs / "damaged.dlpk", CROP, "io=2", on_error)
    assert ("checksum" in said) == (on_error != SKIP)


@pytest.mark.parametrize(
    "decode", ["decode=2", pytest.param("decode=1", marks=pytest.mark.gpu_kernels)]
)
def test_the_gpu_back_end(sweep, packs, decode):
    options = (f"{CROP} | color_jitter(0.4, 0.4)", SKIP, "device=2", decode)
    sweep("--gpu", "load", packs / "formats.dlpk", *options, spare=["libcuda.so", "libwebp"])


@pytest.mark.parametrize("cache", [(), ("cache_dir=out/cache", "cache_size=1000000")])
def test_a_server_and_a_cache(sweep, packs, nginx, cache):
    url = nginx.url_of(packs / "parts") + "/part-0000{0..1}-of-00002.dlpk"
    sweep("load", url, CROP, SKIP, "shuffle=1", "samples=1", *cache, env=ONE_TRY)


@pytest.mark.parametrize("name", ["raw.dlpk", "formats.dlpk"])
def test_a_cache_that_is_in_use(sweep, packs, nginx, name):
    cache = ("--cache-dir", "out/cache", "--cache-size", "64K")
    sweep.dlpack("unpack", nginx.url_of(packs / "raw.dlpk"), "-o", "first", *cache)
    options = ("samples=2", "cache_dir=out/cache", "cache_size=64000")
    sweep("load", nginx.url_of(packs / name), *options, env=ONE_TRY)


def test_signed_requests(sweep, packs, nginx):
    """The server ignores the signature, and takes the bucket for a folder."""
    sweep.write({"keys": "[default]\naws_access_key_id = a\naws_secret_access_key = b\n"}, ".")
    scheme, _, host, path = nginx.url_of(packs / "raw.dlpk").split("/", 3)
    env = {"AWS_ENDPOINT_URL": f"{scheme}//{host}", "AWS_SHARED_CREDENTIALS_FILE": "keys"}
    sweep("load", f"s3://{path}", "samples=1", env=env | ONE_TRY)
