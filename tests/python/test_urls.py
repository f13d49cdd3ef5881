"""What is particular to a dataset whose path is a URL."""

import copy
import pickle
import shutil
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

import pytest
from support.servers import Nginx, Proxy

import dlpk


@pytest.fixture(scope="module")
def site(pack, tmp_path_factory):
    root = tmp_path_factory.mktemp("site")
    shutil.copy(pack, root / "a.dlpk")
    guard = f'location /signed/ {{ if ($args != "key=hush") {{ return 403; }} alias {root}/; }}'
    with Nginx(root, tmp_path_factory.mktemp("nginx"), guard) as server:
        yield server


def test_urls_survive_pathlib_and_pickling(site, pack):
    wanted = dlpk.open(pack).image_bytes(7)
    for place in (f"{site.url}/a.dlpk", Path(site.url) / "a.dlpk", [site.url.encode()]):
        assert pickle.loads(pickle.dumps(dlpk.open(place))).image_bytes(7) == wanted


def test_secrets_go_to_other_processes_but_into_no_repr_state_or_pickle(site, pack):
    url = f"{site.url}/signed/a.dlpk"
    dataset = dlpk.open(url.replace("://", "://ada:hush@") + "?key=hush")
    loader = dlpk.Loader(dataset, batch_size=4, pipeline="resize(8)")
    assert url in repr(dataset)
    assert "hush" not in f"{dataset!r} {loader!r} {loader.state_dict()} {pickle.dumps(loader)}"
    with pytest.raises(dlpk.StateError, match="pass the URL on instead"):
        pickle.loads(pickle.dumps(dataset))
    for twin in (pickle.loads(ForkingPickler.dumps(dataset)), copy.deepcopy(dataset)):
        assert twin.image_bytes(7) == dlpk.open(pack).image_bytes(7)
        assert b"hush" not in pickle.dumps(twin)


@pytest.mark.parametrize("kind", [str, Path])
def test_a_url_is_no_place_to_write_to(site, tmp_path, monkeypatch, kind):
    monkeypatch.chdir(tmp_path)
    place = kind(f"{site.url}/new")
    with pytest.raises(dlpk.ArgumentError, match="cache_dir is a URL"):
        dlpk.open(f"{site.url}/a.dlpk", cache_dir=place)
    with pytest.raises(dlpk.ArgumentError, match="path is a URL"):
        dlpk.Writer(place, {"image": "image"})


def test_errors_are_pythons_usual_ones(site):
    with pytest.raises(FileNotFoundError):
        dlpk.open(f"{site.url}/absent.dlpk")
    with pytest.raises(PermissionError):
        dlpk.open(f"{site.url}/signed/a.dlpk")


@pytest.mark.parametrize("name", ["a.dlpk", "", "{a,a}.dlpk"])
def test_ctrl_c_ends_a_wait_during_which_other_threads_run(site, run, name):
    with Proxy(site, fail_every=1, faults="hang") as proxy:
        source = f"""
            import json, os, signal, threading, time, urllib.request
            import dlpk

            def interrupt():
                while not json.load(urllib.request.urlopen("{proxy.url}/_proxy"))["requests"]:
                    time.sleep(0.01)
                os.kill(os.getpid(), signal.SIGINT)

            os.environ["DLPK_HTTP_TIMEOUT"] = "3600"
            signal.signal(signal.SIGINT, signal.default_int_handler)
            threading.Thread(target=interrupt).start()
            try:
                dlpk.open("{proxy.url}/{name}")
            except KeyboardInterrupt:
                print("interrupted")
        """
        assert run(source) == "interrupted"


def test_a_forked_child_leaves_the_parents_secure_connection_alone(site, run):
    site.take_requests()
    source = f"""
        import os
        import dlpk

        os.environ["CURL_CA_BUNDLE"] = "{site.certificate}"
        dataset = dlpk.open("{site.secure_url}/a.dlpk")
        if os.fork() == 0:
            dataset.image_bytes(1)
            dataset.close()
            os._exit(0)
        assert os.wait()[1] == 0
        dataset.image_bytes(2)
    """
    run(source)
    connections = [request["connection"] for request in site.take_requests()]
    assert len(set(connections)) == 2 and connections[0] == connections[-1]


def test_a_pattern_for_folders_of_any_depth_is_refused(site):
    with pytest.raises(dlpk.ArgumentError, match=r"\*\* is not supported"):
        dlpk.open(f"{site.url}/**/*.dlpk")
