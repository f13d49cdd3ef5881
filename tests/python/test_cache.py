"""The disk cache. The local file is the oracle, and the server says what was fetched."""

import fcntl
import os
import pickle
import re
import resource
import shutil
import subprocess
import time

import pytest
from support.fetching import Watch, digest, folder_bytes

import dlpk


def loader_of(path, **options):
    options = {"shuffle": "chunks", "pipeline": "random_crop(8)", "threads": 2, **options}
    return dlpk.Loader(path, 16, channels=1, **options)


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "deep" / "cache"


@pytest.fixture
def read(nginx, cache):
    """Holds a pass through the cache to the local one, and returns its stats."""

    def one_pass(pack, cache_size=None, **options):
        url = nginx.url_of(pack)
        with loader_of(url, cache_dir=cache, cache_size=cache_size, **options) as loader:
            assert digest(loader) == digest(loader_of(pack, **options))
            return loader.stats()

    return one_pass


def stores(cache, ending="data"):
    return set(cache.glob(f"dlpk-cache/*.{ending}"))


def test_a_cached_dataset_is_not_fetched_again_in_any_order_or_under_any_name(
    read, noise, tmp_path
):
    def is_cold(stats):
        """A chunk in which two lanes meet may be read again from the cache."""
        return stats["cache_hits"] < stats["cache_misses"] / 4

    assert is_cold(read(noise(200)))
    for options in ({"seed": 1}, {"shuffle": False}, {"filter": "label < 3"}):
        stats = read(shutil.copy(noise(200), tmp_path), **options)
        assert (stats["requests"], stats["cache_misses"]) == (2, 0)
        assert stats["cache_hits"] > 0
    assert is_cold(read(noise(200, salt=1)))


def test_single_samples_are_cached_too(read, noise):
    read(noise(200), shuffle=False)
    assert read(noise(200), shuffle=False)["requests"] == 2


def test_ranks_share_one_limit_and_hit_as_often_as_it_allows(nginx, noise, program, cache):
    source = """
        import glob, sys, time, dlpk

        url, rank, folder, limit = sys.argv[1:]
        loader = dlpk.Loader(url, 16, shuffle=True, pipeline="random_crop(8)", threads=1,
                             rank=int(rank), world_size=4, cache_dir=folder, cache_size=limit)
        for epoch in range(3):
            list(loader)
            stats = loader.stats()
            print(stats["cache_hits"], stats["cache_misses"], stats["bytes_fetched"], flush=True)
            if epoch == 0:
                open(f"done{rank}", "w").close()
                while len(glob.glob("done?")) < 4:
                    time.sleep(0.01)
    """
    pack = noise(2000)
    size = pack.stat().st_size
    with Watch(cache) as watch:
        ranks = [program(source, nginx.url_of(pack), r, cache, size * 3 // 10) for r in range(4)]
        outputs = [rank.communicate(timeout=300) for rank in ranks]
    assert [errors for _, errors in outputs] == [""] * 4
    assert 0.29 * size <= watch.most <= size * 3 // 10
    totals = [[list(map(int, line.split())) for line in out.splitlines()] for out, _ in outputs]
    hits, misses, fetched = (sum(rank[2][i] - rank[0][i] for rank in totals) for i in range(3))
    assert hits / (hits + misses) >= 0.27
    assert fetched <= 2 * 0.75 * size


def test_only_datasets_that_nobody_has_open_are_evicted_and_the_longest_unused_first(
    read, nginx, noise, cache
):
    packs = [noise(24, salt) for salt in range(4)]
    limit = int(3.4 * packs[0].stat().st_size)
    names = []
    for age, pack in enumerate(packs[:3]):
        before = stores(cache)
        read(pack, limit)
        names += stores(cache) - before
        if age == 0:
            still_open = dlpk.open(nginx.url_of(pack), cache_dir=cache, cache_size=limit)
        for path in (names[-1], names[-1].with_suffix(".index")):
            os.utime(path, (age, age))
    read(packs[3], limit)
    assert [name.exists() for name in names] == [True, False, True]
    assert read(packs[3], limit)["cache_misses"] == 0
    assert folder_bytes(cache) <= limit
    still_open.close()


def test_only_the_caches_own_files_are_deleted(read, noise, cache, tmp_path):
    read(noise(24))
    only_copy = shutil.copy(noise(24), tmp_path / "only-copy.dlpk")
    others = [cache / "shard.dlpk", cache / f"{0:016x}.data", cache / "dlpk-cache/notes.data"]
    for path in others:
        path.write_text("mine")
    link = cache / f"dlpk-cache/{1:016x}.data"
    link.symlink_to(only_copy)
    (evicted,) = stores(cache) - {link, others[2]}
    read(noise(200), "1M")
    assert not evicted.exists()
    assert [path.read_text() for path in others] == ["mine"] * 3
    assert link.read_bytes() == noise(24).read_bytes()


def test_a_link_in_a_stores_place_is_not_written_through(read, noise, cache, tmp_path):
    read(noise(24))
    (store,) = stores(cache)
    precious = tmp_path / "precious"
    precious.write_text("mine")
    for make_link in (os.symlink, os.link):
        store.unlink()
        make_link(precious, store)
        with pytest.warns(RuntimeWarning, match="nothing more is cached"):
            read(noise(24))
        assert precious.read_text() == "mine"


def test_a_lower_limit_shortens_what_is_there(read, noise, cache):
    read(noise(200))
    stats = read(noise(200), "1M")
    assert 0.8e6 <= folder_bytes(cache) <= 1e6
    assert stats["cache_hits"] >= 5


def scatter(content):
    return bytes(byte ^ (at % 997 == 0) for at, byte in enumerate(content))


@pytest.mark.parametrize("ending", ["data", "index"])
@pytest.mark.parametrize(
    "damage",
    [scatter, lambda c: bytes(len(c)), lambda c: c[: len(c) // 2 + 1], lambda c: c + b"torn"],
    ids=["flipped", "zeroed", "cut", "torn"],
)
def test_damaged_entries_are_fetched_again_and_mended(read, noise, cache, ending, damage):
    read(noise(24), pipeline=None)
    size = folder_bytes(cache)
    (path,) = stores(cache, ending)
    path.write_bytes(damage(path.read_bytes()))
    assert read(noise(24), pipeline=None, on_error="skip")["skipped"] == 0
    assert read(noise(24), pipeline=None)["requests"] == 2
    assert folder_bytes(cache) <= size + 8192


def test_a_kill_while_filling_leaves_a_cache_that_works(read, nginx, noise, cache, build, tmp_path):
    pack, limit = noise(2000), 20_000_000
    command = [build / "dlpack", "unpack", nginx.url_of(pack), "-qfo", tmp_path / "out"]
    for reached in (100_000, 400_000, 900_000):
        with subprocess.Popen([*command, "--cache-dir", cache, "--cache-size", "20M"]) as process:
            while folder_bytes(cache) < reached and process.poll() is None:
                time.sleep(0.001)
            process.kill()
    stats = read(pack, limit, shuffle=False, indices=range(100))
    assert stats["cache_hits"] >= 40
    assert read(pack, limit, shuffle=False, indices=range(100))["requests"] == 2


def test_a_lock_that_is_never_given_back_stops_only_the_caching(read, noise, cache):
    read(noise(24, salt=1))
    with open(cache / "dlpk-cache/lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        read(noise(24))
    assert len(stores(cache)) == 1


def test_a_full_disk_gives_one_warning_and_keeps_what_fitted(read, noise, cache):
    pack, before = noise(200), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, before[1]))
    try:
        with pytest.warns(RuntimeWarning, match="cache: .* File too large") as caught:
            read(pack, epoch_size=2000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert len(caught) == 1
    assert read(pack)["cache_hits"] >= 6


def test_a_read_only_cache_serves_what_it_has(read, nginx, proxy, noise, cache, build, tmp_path):
    pack = noise(200)
    read(pack, "2M")
    url = nginx.url_of(pack, proxy.url)
    command = [build / "dlpack", "unpack", url, "-qo", tmp_path / "out", "--cache-dir", cache]
    if os.geteuid() == 0:  # Root has to give up its right to write anywhere.
        command = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override", *command]
    subprocess.run(["chmod", "-R", "a-w", cache], check=True)
    done = subprocess.run(command, capture_output=True, text=True)
    subprocess.run(["chmod", "-R", "u+w", cache], check=True)
    assert done.returncode == 0
    assert re.fullmatch("Warning: .*cache: .* Permission denied.*\n", done.stderr)
    assert len(os.listdir(tmp_path / "out")) == 200
    assert proxy.counts()["bytes"] <= pack.stat().st_size - 1_700_000


def test_a_cache_that_cannot_be_made_gives_a_warning(read, nginx, noise, cache, dlpack):
    cache.parent.write_text("a file")
    with pytest.warns(RuntimeWarning, match="cache: .* Not a directory"):
        read(noise(24))
    done = dlpack("ls", nginx.url_of(noise(24)), "--cache-dir", cache)
    assert done.stdout == dlpack("ls", noise(24)).stdout
    assert done.stderr.startswith(f"Warning: {cache}: reading goes on")


def test_a_warning_may_name_a_folder_that_is_not_utf8(nginx, noise, tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(RuntimeWarning, match="Not a directory"):
        list(dlpk.open(nginx.url_of(noise(24)), cache_dir=os.fsencode(tmp_path) + b"/file/\xe9"))


def test_a_cache_that_is_removed_in_use_stops_growing(nginx, noise, cache):
    dataset = dlpk.open(nginx.url_of(noise(24)), cache_dir=cache)
    shutil.rmtree(cache)
    with pytest.warns(RuntimeWarning, match="nothing more is cached"):
        assert len(list(dataset)) == 24


def test_a_pickle_keeps_the_cache_and_a_local_file_needs_none(nginx, noise, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    list(loader_of(noise(24), cache_dir="cache"))
    assert not os.path.exists("cache")
    with loader_of(nginx.url_of(noise(24)), cache_dir="cache", cache_size=1e6) as loader:
        list(loader)
        saved = pickle.dumps(loader)
    monkeypatch.chdir("/")
    twin = pickle.loads(saved)
    list(twin)
    assert twin.stats()["cache_hits"] >= 3


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cache_size": "50G"}, "needs a cache folder"),
        ({"cache_dir": "c", "cache_size": 50}, "50 bytes holds nothing"),
        ({"cache_dir": "c", "cache_size": "lots"}, "cache_size: 'lots' is no size"),
        ({"cache_dir": "c", "cache_size": 0.3}, "cache_size"),
        ({"cache_dir": "c", "cache_size": -1}, "cache_size"),
        ({"cache_dir": ""}, "cannot name a file"),
    ],
)
def test_wrong_cache_options_are_refused(noise, options, words):
    with pytest.raises(dlpk.ArgumentError, match=words):
        dlpk.open(noise(24), **options)
    with pytest.raises(dlpk.ArgumentError, match="pass cache_.* to dlpk.open"):
        dlpk.Loader(dlpk.open(noise(24)), **options)
