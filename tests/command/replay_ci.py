"""Runs the shell commands of a CI snippet in the current folder, as its CI system would, and exits as the job would."""

import os
import re
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

ROOT = Path(__file__).resolve().parents[2]


def load(name):
    return YAML(typ="safe").load(ROOT / name)


def shell(script, **variables):
    command = ["bash", "-eo", "pipefail", "-c", script]
    if status := subprocess.run(command, env={**os.environ, **variables}, check=False).returncode:
        sys.exit(status)


def run_action(given):
    action = load("action.yml")
    inputs = {name: spec.get("default") for name, spec in action["inputs"].items()} | given
    for step in action["runs"]["steps"]:
        variables = {
            name: re.sub(r"\$\{\{ inputs\.(\w+) }}", lambda match: inputs[match[1]], value)
            for name, value in step.get("env", {}).items()
        }
        shell(step["run"], GITHUB_ACTIONS="true", **variables)


def github():
    for step in load("packaging/ci/github.yml")["jobs"]["cuvet"]["steps"]:
        if "run" in step:
            shell(step["run"])
        elif step["uses"].endswith("/cuvet"):
            run_action(step["with"])


def gitlab():
    shell("\n".join(load("packaging/ci/gitlab.yml")["cuvet"]["script"]))


{"github": github, "gitlab": gitlab}[sys.argv[1]]()
