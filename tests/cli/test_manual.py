"""The manual page as man shows it, and the files that `make install` has the command print."""

import os
import subprocess

import pytest
from support.helps import commands_of


def output_of(*command, env=None, **options):
    env = {**os.environ, "MAKEFLAGS": "", "LC_ALL": "C.UTF-8", **(env or {})}
    done = subprocess.run(command, capture_output=True, text=True, env=env, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout, done.stderr


def test_the_page_has_each_word_of_each_help_and_draws_no_warning(dlpack):
    source = dlpack("manual").stdout
    assert output_of("groff", "-man", "-ww", "-z", "-Tutf8", input=source)[1] == ""
    page, _ = output_of("groff", "-man", "-Tutf8", "-P-cbou", "-rLL=200n", input=source)
    assert page.isascii(), "typographic quotes and dashes cannot be pasted into a shell"
    page = " ".join(page.split())
    for command in commands_of(dlpack):
        text = " ".join(dlpack(command, "--help").stdout.split())
        for only_in_help in ("Usage: ", "Options: ", "-h, --help show this "):
            text = text.replace(only_in_help, "")
        assert f"{command} {text}" in page


@pytest.fixture
def install(pytestconfig, build, tmp_path):
    if os.environ.get("DLPK_SANITIZE"):
        pytest.skip("sanitizer builds are not installed")
    root = pytestconfig.rootpath
    places = [f"BUILD={os.path.relpath(build, root)}", f"DESTDIR={tmp_path}", "PREFIX=/my tools"]
    return lambda *more: output_of("make", "-s", "-C", root, "install", *places, *more)[1]


def test_make_installs_the_page_and_the_scripts(install, dlpack, tmp_path):
    install()
    share = tmp_path / "my tools/share"
    assert "EXIT STATUS" in output_of("man", "-M", share / "man", "dlpack")[0]
    for shell, path in {
        "bash": "bash-completion/completions/dlpack",
        "zsh": "zsh/site-functions/_dlpack",
        "fish": "fish/vendor_completions.d/dlpack.fish",
    }.items():
        assert (share / path).read_text() == dlpack("completion", shell).stdout


def test_a_command_that_cannot_run_here_is_installed_without_them(install, tmp_path):
    assert "set HOST_DLPACK" in install("HOST_DLPACK=false")
    assert sorted(os.listdir(tmp_path / "my tools")) == ["bin", "include", "lib"]
