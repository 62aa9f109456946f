#!/usr/bin/env python3
"""Times cuvet from the exit of a program with 200 MB of debug information to the end of its report.

NVCC_CCBIN=clang++ in the environment chooses the host compiler.
"""

import argparse
import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
UNIT = HERE / "large_unit.cu"
DEBUG_BYTES = 200_000_000
HOPS = 10  # the units between main and each mistake
ROUNDS = 3
MAIN = """
#include <cstdio>
#include <ctime>
{declarations}
__global__ void fill(double* values, int count) {{
  for (int i = threadIdx.x; i < count; i += blockDim.x) values[i] = i;
}}
void launch_fill(double* values, int count) {{ fill<<<1, 128>>>(values, count); }}
int main() {{
  {calls};
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  std::printf("%ld.%09ld\\n", now.tv_sec, now.tv_nsec);
}}
"""


def debug_sections(file: Path) -> dict[str, int]:
    listing = subprocess.run(["size", "-A", file], capture_output=True, text=True, check=True).stdout
    return {name: int(size) for name, size in re.findall(r"^(\.debug_\w+) +(\d+)", listing, re.MULTILINE)}


def expected_findings() -> list[tuple[str, int]]:
    marks = (re.search(r"// expect: (\S+)", line) for line in UNIT.read_text().splitlines())
    return [(mark[1], number) for number, mark in enumerate(marks, 1) if mark]


def build(folder: Path, nvcc: str) -> Path:
    """Compiles one unit, and links as many copies of it as it takes: compiling each would take minutes."""
    unit, program = folder / "unit.o", folder / "large"
    subprocess.run([nvcc, "-g", "-std=c++17", "-x", "c++", "-c", UNIT, "-o", unit], check=True)
    # The linker keeps one copy of the strings.
    unit_bytes = sum(size for name, size in debug_sections(unit).items() if not name.endswith("_str"))
    count = math.ceil(DEBUG_BYTES / unit_bytes)

    def copy(index: int) -> str:
        names = [f"--redefine-sym=stage=stage_{index}", f"--redefine-sym=next_stage=stage_{(index + 1) % count}"]
        subprocess.run(["objcopy", *names, unit, f"{index}.o"], cwd=folder, check=True)
        return f"{index}.o"

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        copies = list(pool.map(copy, range(count)))
    mistakes = len(expected_findings())
    starts = [f"stage_{count * mistake // mistakes}" for mistake in range(mistakes)]
    main_file = folder / "main.cu"
    main_file.write_text(
        MAIN.format(
            declarations="".join(f'extern "C" void {start}(int, int);' for start in starts),
            calls="; ".join(f"{start}({HOPS}, {mistake})" for mistake, start in enumerate(starts)),
        )
    )
    subprocess.run([nvcc, "-g", "-lineinfo", "-arch=sm_90", main_file, *copies, "-o", program], cwd=folder, check=True)
    return program


def time_one_run(cuvet: str, program: Path) -> float:
    report = program.with_name("report.json")
    run = subprocess.run([cuvet, "--json", report, program], capture_output=True, text=True, check=False)
    end = time.clock_gettime(time.CLOCK_MONOTONIC)
    findings = json.loads(report.read_text())["findings"] if run.stdout else []
    found = [(finding["rule"], finding["location"]["line"]) for finding in findings]
    stages = [sum(frame["function"] == "stage" and bool(frame["line"]) for frame in f["stack"]) for f in findings]
    if sorted(found) != sorted(expected_findings()) or set(stages) != {HOPS + 1}:
        sys.exit(f"the findings, their lines or their stacks are wrong:\n{run.stderr}")
    return end - float(run.stdout)


def exit_to_report_seconds(cuvet: str, nvcc: str = "nvcc") -> tuple[float, int]:
    """The median time from the end of the program's main to cuvet's exit, and the bytes of debug information."""
    with tempfile.TemporaryDirectory() as folder:
        program = build(Path(folder), nvcc)
        seconds = statistics.median(time_one_run(cuvet, program) for _ in range(ROUNDS))
        return seconds, sum(debug_sections(program).values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuvet", default=str(HERE.parents[1] / "build/bin/cuvet"))
    parser.add_argument("--nvcc", default="nvcc")
    options = parser.parse_args()
    seconds, size = exit_to_report_seconds(options.cuvet, options.nvcc)
    print(f"{seconds:.2f} s from exit to report, with {size / 1e6:.0f} MB of debug information")


if __name__ == "__main__":
    main()
