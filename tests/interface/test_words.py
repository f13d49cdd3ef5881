"""Command lines, scripts that read --json, and pipelines keep working: words are only added."""

import json
import re
import subprocess

from support.interfaces import ROOT, frozen

COMMANDS = ("build", "info", "ls", "verify", "repair", "unpack", "preview", "bench")


def command_facts(dlpack):
    facts = set()
    for command in COMMANDS:
        options = re.findall(
            r"^  (?:(-\w), |    )(--[\w-]+)(?: (\S+))?", dlpack(command, "--help").stdout, re.M
        )
        for short, name, value in options:
            facts.add(f"{command} {name}" + (" VALUE" if value else ""))
            if short:
                facts.add(f"{command} {short} is {name}")
            if "|" in value:
                facts |= {f"{command} {name} {choice}" for choice in value.split("|")}
    for command in ("info", "ls"):
        output = dlpack(command, ROOT / "tests/golden/v1-images.dlpk", "--json").stdout
        first, _ = json.JSONDecoder().raw_decode(output)
        facts |= {f"{command} --json gives {key}: {type(v).__name__}" for key, v in first.items()}
    return facts


def test_the_command_keeps_its_options_and_json_keys(dlpack):
    assert frozen("v1-command.txt") - command_facts(dlpack) == set()


def test_steps_keep_their_arguments_with_their_order_defaults_and_choices(build):
    listed = subprocess.check_output([build / "tests/interface/list_steps"], text=True)
    assert frozen("v1-steps.txt") - set(listed.splitlines()) == set()
