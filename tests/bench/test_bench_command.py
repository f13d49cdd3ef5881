"""`dlpack bench` as users run it. Speeds are checked for consistency, never against a clock."""

import json
import re
import resource
import shutil
import signal
import statistics
import subprocess
import tempfile
from math import comb
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.annotating import coco_files, small_coco
from support.packing import write_tree
from support.reports import bars_of, read_page, read_timeline

LOADERS = ["files", "shards", "pack-libjpeg", "pack", "pack-chunks"]
IMAGES = 12


def file_system(folder):
    command = ["stat", "--file-system", "--format=%T", folder]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def source(tmp_path):
    """Three classes of noise. Each has three JPEGs and a PNG."""
    random = np.random.default_rng(0)
    for number in range(IMAGES):
        path = tmp_path / "my photos" / "abc"[number % 3] / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = random.integers(0, 256, (120 + number, 200, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(path if number < 9 else path.with_suffix(".png"), quality=90)
    return tmp_path / "my photos"


@pytest.fixture
def scratch(tmp_path):
    """Every test also proves that the benchmark leaves nothing behind."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    yield folder
    assert list(folder.iterdir()) == []


@pytest.fixture
def bench(dlpack, scratch):
    def run(source, options="", **expectations):
        small = ["--pipeline", "random_resized_crop(32)", "--batch-size", 5, "--repeats", 1]
        return dlpack("bench", source, "--dir", scratch, *small, *options.split(), **expectations)

    return run


def report_of(done):
    return json.loads(done.stdout)


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*.*"))


def test_every_row_has_consistent_figures(bench, source, scratch):
    report = report_of(bench(source, "--images 24 --repeats 4 --threads 3 --json"))
    expected = [(name, "warm") for name in ["yardstick", *LOADERS, "packing"]]
    if file_system(scratch) in ("ext2/ext3", "xfs") or not report["cold_cache_unavailable"]:
        expected += [(name, "cold") for name in LOADERS]
    assert [(row["name"], row["cache"]) for row in report["rows"]] == expected
    assert report["workload"]["images"] == 2 * IMAGES
    assert report["workload"]["bytes"] == 2 * bytes_in(source)
    assert report["workload"]["classes"] == 3
    assert report["pack"]["fast_path"] == 18
    assert report["pack"]["vs_source"] == report["pack"]["bytes"] / report["workload"]["bytes"]

    yardstick = report["rows"][0]["images_per_cpu_second"]["median"]
    for row in report["rows"]:
        for figure in (value for value in row.values() if isinstance(value, dict)):
            runs = figure["runs"]
            assert len(runs) == 4
            assert (figure["min"], figure["max"]) == (min(runs), max(runs))
            assert figure["median"] == statistics.median(runs)
        assert row["vs_yardstick"] == row["images_per_cpu_second"]["median"] / yardstick > 0
        if row["name"] not in LOADERS:
            assert row["first_batch_seconds"] is row["classes_per_batch"] is None
            continue
        # Four batches of five and one of four, from three classes of eight.
        truly = 3 - 3 * statistics.mean(comb(16, rows) / comb(24, rows) for rows in [5] * 4 + [4])
        classes = row["classes_per_batch"]["median"]
        assert 1 <= classes <= 3
        assert row["classes_vs_true_shuffle"]["median"] == pytest.approx(classes / truly)
        assert row["disk_bytes"] >= report["workload"]["bytes"]
        assert row["peak_memory_bytes"]["min"] > 0
        assert abs(row["cached_share"]["median"] - (row["cache"] == "warm")) < 0.05
        rates, firsts = row["images_per_second"]["runs"], row["first_batch_seconds"]["runs"]
        assert all(0 < first < 24 / rate for first, rate in zip(firsts, rates, strict=True))


def test_the_table_names_the_rows_and_the_machine(bench, source):
    done = bench(source, "--images 12 --cache warm", env={"DLPK_CPU": "c"})
    for words in [
        "raw files",
        "tar shards",
        "seek index",
        "chunk shuffle",
        "classes",
        "packing",
        "level c,",
        "libjpeg-turbo",
    ]:
        assert words in done.stdout
    assert "COLD" not in done.stdout
    assert "nan" not in done.stdout
    assert "Round 1 of 1" in done.stderr


@pytest.mark.parametrize(("size", "wanted"), [("100k", 1e5), ("1.5MB", 1.5e6), ("1MiB", 2**20)])
def test_size_samples_or_repeats_the_source(bench, source, size, wanted):
    done = bench(source, f"--size {size} --rows files --cache warm --json --quiet")
    report = report_of(done)
    largest = max(path.stat().st_size for path in source.rglob("*.*"))
    assert wanted <= report["workload"]["bytes"] < wanted + largest
    assert [(row["name"], row["vs_yardstick"]) for row in report["rows"]] == [("files", None)]
    assert report["pack"] is None
    assert done.stderr == ""


def test_progressive_files_leave_the_fast_path(bench, source):
    report = report_of(bench(source, "--images 48 --progressive 25 --rows pack --json"))
    assert report["workload"]["made_progressive"] == 9
    assert report["pack"]["fast_path"] == 27


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_archives_are_sources(bench, source, tmp_path, kind):
    archive = shutil.make_archive(tmp_path / "photos", kind, source)
    report = report_of(bench(archive, "--images 12 --cache warm --json"))
    assert report["workload"]["bytes"] == bytes_in(source)
    assert report["workload"]["classes"] == 3


def test_one_image_of_a_flat_folder_with_many_threads(bench, source):
    report = report_of(bench(source / "a", "--images 1 --threads 8 --cache warm --json"))
    assert (report["workload"]["images"], len(report["rows"])) == (1, 7)


def test_a_bad_image_stops_it_or_is_skipped_once(bench, source):
    good_bytes = bytes_in(source)
    (source / "b" / "cut.jpg").write_bytes((source / "a" / "0.jpg").read_bytes()[:3000])
    message = bench(source, "--images 36", status=1).stderr
    assert "cut.jpg" in message
    assert "--on-error skip" in message

    done = bench(source, "--images 36 --on-error skip --rows pack --json")
    assert done.stderr.count("cut.jpg") == 1
    assert report_of(done)["workload"]["skipped_images"] == 1
    assert report_of(done)["workload"]["bytes"] == 3 * good_bytes


def test_a_source_of_bad_images_only_is_an_error(bench, tmp_path):
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad" / "empty.jpg").touch()
    assert "none of the images" in bench(tmp_path / "bad", "--on-error skip", status=1).stderr


def test_a_failing_run_is_named(bench, source):
    done = bench(source, "--images 12 --pipeline random_crop(500)", status=1)
    assert "raw files: " in done.stderr
    assert done.stdout == ""


def test_uneven_images_get_only_advice_that_can_be_followed(bench, source):
    message = bench(source, "--images 12 --rows pack --pipeline hflip", status=1).stderr
    assert message.endswith("fixes the size, such as 'resize(256) | center_crop(224)'\n")


def test_a_failed_write_is_named(bench, source):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    done = bench(source, "--images 12 --threads 1", status=1, preexec_fn=limit_file_size)
    assert "shard-000000.tar" in done.stderr
    assert "File too large" in done.stderr


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("--size lots", 2, "--size takes"),
        ("--size 0", 2, "--size takes"),
        ("--size nan", 2, "--size takes"),
        ("--rows shard", 2, "did you mean 'shards'"),
        ("--rows pack,", 2, "there is no row ''"),
        ("--pipeline hflp", 2, "hflip"),
        ("--repeats 0", 2, "--repeats takes"),
        ("--size 100000T", 1, "smaller --size"),
        ("--dir no/such/folder", 1, "no/such/folder"),
    ],
)
def test_mistakes_are_refused(bench, source, options, status, words):
    assert words in bench(source, options, status=status).stderr


def test_a_cache_that_cannot_be_dropped_is_not_called_cold(bench, source):
    if file_system("/dev/shm") != "tmpfs":
        pytest.skip("there is no tmpfs")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        options = f"--images 12 --rows pack --dir {folder}"
        report = report_of(bench(source, f"{options} --json"))
        assert report["cold_cache_unavailable"]
        assert [row["cache"] for row in report["rows"]] == ["warm"]
        assert "cannot drop its cache" in bench(source, options).stdout
        assert "cannot be dropped" in bench(source, f"{options} --cache cold", status=1).stderr
        assert list(Path(folder).iterdir()) == []


@pytest.mark.parametrize(("stage", "number"), [("Copy", signal.SIGTERM), ("Round", signal.SIGINT)])
def test_an_interruption_cleans_up(build, source, scratch, stage, number):
    command = [build / "dlpack", "bench", source, "--dir", scratch, "--images=200", "--repeats=100"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        assert any(line.startswith(stage) for line in process.stderr)
        process.send_signal(number)
        assert process.wait(timeout=60) == -number


def test_the_table_warns_exactly_when_runs_are_too_short(bench, source):
    table = bench(source, "--images 2 --rows pack --cache warm").stdout
    [row] = [line for line in table.splitlines() if line.startswith("pack, seek index")]
    seconds = 2 / float(row.split(" ms")[1].split()[0].replace(",", ""))
    assert ("raise --size" in table) == (seconds < 0.25) or seconds == pytest.approx(0.25, 0.01)


def test_boxes_are_not_taken_for_labels(bench, tmp_path):
    source = write_tree(tmp_path / "coco", coco_files(small_coco()))
    assert report_of(bench(source, "--images 10 --json"))["workload"]["classes"] == 1


def test_a_scaled_decode_is_stated_with_the_results(bench, source):
    options = "--images 12 --rows files,pack --cache warm --scaled-decode"
    assert report_of(bench(source, f"{options} --json"))["settings"]["scaled_decode"] is True
    assert "reduced size" in bench(source, options).stdout


@pytest.mark.parametrize("decode", ["gpu", "cpu"])
@pytest.mark.gpu_kernels
def test_every_layout_delivers_to_a_gpu(bench, source, gpu, decode):
    options = f"--images 12 --cache warm --json --device cuda:{gpu.count - 1} --decode {decode}"
    report = report_of(bench(source, options, env=gpu.env()))
    assert report["machine"]["gpu"].startswith(f"GPU {gpu.count - 1} (")
    assert (report["settings"]["device"], report["settings"]["decode"]) == ("cuda", decode)
    assert [row["name"] for row in report["rows"]][1:-1] == LOADERS


@pytest.mark.gpu_kernels
def test_a_gpu_that_cannot_be_used_fails_the_run(bench, source, standin):
    def complaint(device, status=1, **settings):
        options = f"--images 12 --rows pack --device {device}"
        return bench(source, options, status=status, env=standin.env(**settings)).stderr

    assert "cuda:1" in complaint("cuda:", status=2)
    early = complaint("cuda:5")
    assert "there is no GPU 5" in early and "Copying" not in early
    assert "self-check" in complaint("cuda", corrupt="jpeg_idct")


def test_the_layouts_are_read_from_a_server_and_its_traffic_is_reported(
    bench, source, scratch, nginx
):
    nginx.take_requests()
    options = f"--images 240 --threads 3 --url {nginx.url_of(scratch)}/"
    report = report_of(bench(source, f"{options} --json"))
    rows = {row["name"]: row for row in report["rows"] if row["cache"] == "remote"}
    assert list(rows) == ["files", "shards", "pack-chunks"]
    assert len(report["rows"]) == 1 + len(rows)
    served = nginx.take_requests()
    for row, place in zip(rows.values(), ["/files/", "/shards/", "/images.dlpk"], strict=True):
        sizes = [request["bytes"] for request in served if place in request["target"]]
        assert row["requests"]["median"] == len(sizes)
        assert row["bytes_fetched"]["median"] == sum(sizes)
        assert 1 <= sum(sizes) / report["workload"]["bytes"] <= 1.15
    assert rows["files"]["requests"]["median"] == 240
    table = bench(source, f"{options} --images 12 --rows pack --cache warm").stdout
    assert re.search(r"WARM CACHE.*\n.*\n\nREMOTE .* requests +fetched .*\npack, ", table)


@pytest.mark.parametrize("row", ["files", "shards", "pack"])
def test_a_url_that_does_not_show_the_folder_is_pointed_out(bench, source, nginx, row):
    done = bench(source, f"--images 12 --rows {row} --url {nginx.url}/elsewhere", status=1)
    assert "--url must be where the server shows --dir" in done.stderr


def test_the_page_and_the_timeline_show_the_run(bench, source, tmp_path):
    html, trace = tmp_path / "page.html", tmp_path / "trace.json"
    rows = "--images 12 --cache warm --threads 2 --repeats 2 --rows yardstick,shards,pack"
    report = report_of(bench(source, f"{rows} --json --html {html} --trace {trace}"))
    page = read_page(html.read_bytes())
    facts = {fact.findtext("dt"): fact.findtext("dd") for fact in page.iter("dl")}
    assert facts["Pipeline"] == "random_resized_crop(32)"
    assert facts["Machine"].startswith(report["machine"]["processor"])
    assert f"libpng {report['versions']['libpng']}" in facts["Versions"]
    titles = ["yardstick", "tar shards", "pack, seek index"]
    assert [row.findtext("td") for row in page.iter("tr")][1:] == titles
    for svg, key in zip(
        page.iter("svg"), ["images_per_second", "images_per_cpu_second"], strict=True
    ):
        longest = max(row[key]["max"] for row in report["rows"])
        assert [(title, width) for title, _, width in bars_of(svg)] == [
            (title, pytest.approx(100 * row[key]["median"] / longest, abs=0.4))
            for title, row in zip(titles, report["rows"], strict=True)
        ]
    timeline = read_timeline(trace)
    assert list(timeline) == ["tar shards (warm)", "pack, seek index (warm)"]
    for tracks in timeline.values():
        assert list(tracks) == ["consumer", "loader 1", "loader 2"]
        assert {e["args"]["batch"] for e in tracks["consumer"] if e["name"] == "wait"} == {0, 1, 2}


def test_no_page_or_timeline_replaces_a_file_unasked_or_is_left_by_a_failure(bench, tmp_path):
    old, new, missing = tmp_path / "old", tmp_path / "new", tmp_path / "missing"
    old.write_text("mine")
    assert "exists" in bench(missing, f"--html {new} --trace {old}", status=1).stderr
    assert "missing" in bench(missing, f"--html {old} --trace {new} --force", status=1).stderr
    both = f"--html {new} --trace {new.parent}/./{new.name} --force"
    assert "a file of its own" in bench(missing, both, status=2).stderr
    assert "a file of its own" in bench(missing, f"--html {old} --trace {old}", status=2).stderr
    assert old.read_text() == "mine"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["old", "scratch"]
