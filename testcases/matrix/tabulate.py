#!/usr/bin/env python3
"""Runs every combination of matrix.cu under cuvet, and under compute-sanitizer if asked, and prints what each found.

The status is 1 if cuvet misses a bad access, names the wrong rule, or objects to a good one.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SPACES = ["global", "loaded", "pool", "managed", "heap", "symbol", "constant", "shared", "dynamic", "local"]
ACTIONS = ["read", "write", "atomic"]
RULES = {
    "inside": [],
    "past": ["kernel-out-of-bounds"],
    "before": ["kernel-out-of-bounds"],
    "neighbour": ["kernel-out-of-bounds"],
    "freed": ["use-after-free"],
}
FINDERS = {(True, True): "both", (True, False): "cuvet", (False, True): "compute-sanitizer", (False, False): "neither"}


def try_cell(options: argparse.Namespace, cell: tuple[str, ...]) -> tuple[list[str], bool] | None:
    """The rules that cuvet names, and whether compute-sanitizer objects."""
    with tempfile.NamedTemporaryFile() as report:
        command = [options.cuvet, "--device", options.device, "--json", report.name, options.program, *cell]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.stdout == "none\n":
            return None
        rules = [finding["rule"] for finding in json.loads(Path(report.name).read_text())["findings"]]
    if result.stdout != "ok\n":
        rules.append("the run did not go on")
    if not options.sanitizer or not RULES[cell[2]]:
        return rules, False
    command = [options.sanitizer, "--error-exitcode", "66", options.program, *cell]
    return rules, subprocess.run(command, capture_output=True, check=False).returncode != 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cuvet")
    parser.add_argument("program", help="matrix.cu, compiled")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--sanitizer", help="the compute-sanitizer command")
    parser.add_argument("--actions", nargs="+", default=ACTIONS)
    options = parser.parse_args()
    cells = list(itertools.product(SPACES, options.actions, RULES))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        tried = zip(cells, pool.map(lambda cell: try_cell(options, cell), cells), strict=True)
        results = {cell: result for cell, result in tried if result is not None}

    def summarise(space: str, place: str) -> str:
        actions: dict[str, list[str]] = {}
        for (row, action, column), (rules, sanitizer) in results.items():
            if (row, column) == (space, place):
                actions.setdefault(FINDERS[bool(rules), sanitizer], []).append(action)
        if len(actions) == 1:
            return next(iter(actions))
        return "; ".join(f"{', '.join(names)}: {finders}" for finders, names in actions.items())

    places = [place for place, rules in RULES.items() if rules]
    print(f"| | {' | '.join(places)} |\n|---|{'---|' * len(places)}")
    for space in SPACES:
        print(f"| {space} | {' | '.join(summarise(space, place) for place in places)} |")
    wrong = {cell: rules for cell, (rules, _) in results.items() if rules != RULES[cell[2]]}
    for cell, rules in wrong.items():
        print(f"wrong: {' '.join(cell)}: {', '.join(rules) or 'no finding'}")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
