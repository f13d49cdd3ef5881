"""Reads the command's own help, for tests that hold other texts to it."""

import re


def commands_of(dlpack):
    listed = dlpack("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listed.splitlines()]


def options_of(dlpack, command):
    """Maps each long option to what the help calls its value: "", "N" or "stop|skip"."""
    text = dlpack(command, "--help").stdout
    return dict(re.findall(r"^  (?:-\w,|   ) (--[\w-]+) ?(\S*)", text, re.MULTILINE))
