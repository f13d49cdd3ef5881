"""Lets pytest run the cmocka programs case by case, and ends the run with one plain tally."""

import functools
import os
import re
import subprocess

import pytest

DECLARED_CASE = re.compile(r"\bcmocka_unit_test\w*\(\s*(\w+)")
REPORTED_CASE = re.compile(
    r"^\[ RUN      \] (?P<name>[^\n]+)\n(?P<output>.*?)"
    r"\[ *(?P<outcome>OK|FAILED|SKIPPED) *\] (?P=name)$",
    re.MULTILINE | re.DOTALL,
)


class ProgramFailure(Exception):
    pass


class Program(pytest.File):
    """A test_*.c file. Its program runs once, when the first of its cases is asked for."""

    def collect(self):
        for name in dict.fromkeys(DECLARED_CASE.findall(self.path.read_text())):
            yield Case.from_parent(self, name=name)
        yield CleanExit.from_parent(self, name="exits_cleanly")

    @functools.cached_property
    def finished(self):
        root = self.config.rootpath
        program = self.path.relative_to(root).with_suffix("")
        return subprocess.run(
            [root / os.environ.get("DLPK_BUILD", "build") / program],
            cwd=root,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=900,
        )


class Check(pytest.Item):
    def repr_failure(self, excinfo, style=None):
        if isinstance(excinfo.value, ProgramFailure):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self):
        return self.path, 0, self.name


class Case(Check):
    def runtest(self):
        reports = REPORTED_CASE.finditer(self.parent.finished.stdout)
        own = [report for report in reports if report["name"] == self.name]
        if not own:
            raise ProgramFailure("the program ended without a result for this case")
        for report in own:
            if report["outcome"] == "FAILED":
                raise ProgramFailure(report["output"])
        if all(report["outcome"] == "SKIPPED" for report in own):
            pytest.skip(own[0]["output"].strip())


class CleanExit(Check):
    """Catches what belongs to no case: a crash, a leak, or a failed group set-up."""

    def runtest(self):
        finished = self.parent.finished
        if finished.returncode != 0:
            raise ProgramFailure(f"exit status {finished.returncode}\n{finished.stdout}")


def pytest_collect_file(file_path, parent):
    if file_path.match("test_*.c"):
        return Program.from_parent(parent, path=file_path)
    return None


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput") or config.option.collectonly:
        return
    passed, failed, errors, skipped = (
        len(reporter.stats.get(outcome, ())) for outcome in ("passed", "failed", "error", "skipped")
    )
    tally = f"{passed} passed, {failed + errors} failed"
    reporter.write_line(f"{tally}, {skipped} skipped" if skipped else tally)
