#!/usr/bin/env python3
"""Times kernels on the CPU device beside plain -O2 loops, and prints a Markdown table. Needs two idle cores."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent


@dataclass
class Timing:
    loop: float
    processor: float
    wall: float
    instructions: float


def measure(
    cuvet: str, program: Path, cores: int, options: list[str]
) -> dict[str, Timing]:
    chosen = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    command = [
        "taskset",
        "-c",
        chosen,
        cuvet,
        "--device",
        "cpu",
        *options,
        str(program),
    ]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{run.stderr}")
    return {
        name: Timing(*map(float, figures))
        for name, *figures in map(str.split, run.stdout.splitlines())
    }


def print_row(name: str, figures: list[float]) -> None:
    unchecked, checked, speed_up, rate = figures
    print(
        f"| {name} | {unchecked:.1f}x | {checked:.1f}x | {speed_up:.2f}x | {rate / 1e6:.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cuvet", help="the command to measure")
    cuvet = parser.parse_args().cuvet
    if len(os.sched_getaffinity(0)) < 2:
        sys.exit("this needs two cores")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "kernels"
        subprocess.run(
            [
                "nvcc",
                "-O2",
                "-arch=sm_90",
                str(HERE / "kernels.cu"),
                "-o",
                str(program),
            ],
            check=True,
        )
        unchecked = measure(cuvet, program, 1, ["--skip-kernel", "*"])
        checked = measure(cuvet, program, 1, [])
        two_cores = measure(cuvet, program, 2, [])

    rows = {
        name: [
            plain.processor / plain.loop,
            checked[name].processor / checked[name].loop,
            checked[name].wall / two_cores[name].wall,
            checked[name].instructions / checked[name].processor,
        ]
        for name, plain in unchecked.items()
    }
    print(
        "| Kernel | Over the loop, unchecked | Over the loop, checked | Two cores over one | Million warp instructions/s |"
    )
    print("|---|---|---|---|---|")
    for name, figures in rows.items():
        print_row(name, figures)
    print_row(
        "geometric mean",
        [
            statistics.geometric_mean(column)
            for column in zip(*rows.values(), strict=True)
        ],
    )


if __name__ == "__main__":
    main()
