#!/usr/bin/env python3
"""Shows how cuvet's time and memory grow with the work, at two sizes ten times apart, as a Markdown table."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
SITES = 10000
# The name, the title, the larger size, and the findings and their total count that the larger size must give.
WORKLOADS = [
    ("launches", "Launches", 10_000_000, 0, 0),
    ("allocations", "Live allocations", 1_000_000, 0, 0),
    ("repeats", "Repeats of one mistake", 1_000_000, 1, 1_000_000),
    ("distinct", "Distinct mistakes", SITES, SITES, SITES),
]


def build(folder: Path) -> Path:
    lines = [f"  if (count > {site}) cudaMemset(ints, {1000 + site}, 64 * sizeof(int));" for site in range(SITES)]
    (folder / "sites.cu").write_text("\n".join(["void distinct_mistakes(int* ints, int count) {", *lines, "}\n"]))
    subprocess.run(["nvcc", "-g", "-arch=sm_90", HERE / "scale.cu", "sites.cu", "-o", "scale"], cwd=folder, check=True)
    return folder / "scale"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(w[0] for w in WORKLOADS)}")
    parser.add_argument("--cuvet", default=str(HERE.parents[1] / "build/bin/cuvet"))
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        program, report = build(Path(folder)), Path(folder) / "report.json"
        print("| Work | Count | Time | Peak memory of the program | of cuvet |\n|---|---|---|---|---|")
        for name, title, size, findings, total in WORKLOADS:
            if options.names and name not in options.names:
                continue
            for count in (size // 10, size):
                command = [options.cuvet, "--device", options.device, "--json", str(report), str(program), name, str(count)]
                start = time.perf_counter()
                run = subprocess.run(command, capture_output=True, text=True, check=False)
                seconds = time.perf_counter() - start
                if not run.stdout:
                    sys.exit(f"{' '.join(command)} failed:\n{run.stderr}")
                own, cuvets = (int(kib) // 1024 for kib in run.stdout.split())
                print(f"| {title} | {count:,} | {seconds:.1f} s | {own} MB | {cuvets} MB |", flush=True)
            counts = [finding["count"] for finding in json.loads(report.read_text())["findings"]]
            if (len(counts), sum(counts)) != (findings, total):
                sys.exit(f"{name}: {len(counts)} findings with a total count of {sum(counts)}")


if __name__ == "__main__":
    main()
