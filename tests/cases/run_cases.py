#!/usr/bin/env python3
"""Builds the programs in testcases/, runs each under cuvet and judges it as testcases/README.md says."""

import argparse
import fcntl
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SKIPPED = 77
BUILDS = {
    "debug": ["-g", "-lineinfo"],
    "release": ["-O2"],
    "optimised-debug": ["-O2", "-g", "-lineinfo"],
    "device-debug": ["-g", "-G"],
    "shared": ["-g", "-lineinfo", "-cudart", "shared"],
    "per-thread": ["-g", "-lineinfo", "--default-stream", "per-thread"],
    "relocatable": ["-g", "-lineinfo", "-rdc=true"],
    "stripped": ["-O2", "-Xlinker", "-s"],
    "clang": ["-O2", "-g", "-lineinfo", "-ccbin", "clang++"],
}


@dataclass
class Case:
    source: Path
    build: str
    fixed: bool

    @property
    def name(self):
        return f"{self.source.stem}.{self.build}{'.fixed' if self.fixed else ''}"

    @property
    def is_mistake(self):
        return self.source.parent.name == "mistakes" and not self.fixed

    @property
    def has_lines(self):
        return "-g" in BUILDS[self.build]

    def marks(self):
        """The marked lines of each rule."""
        lines = {}
        for number, line in enumerate(self.source.read_text().splitlines(), 1):
            if mark := re.search(r"// expect: ([\w|-]+)", line):
                for rule in mark[1].split("|"):
                    lines.setdefault(rule, set()).add(number)
        return lines

    def header(self, key):
        found = re.search(rf"^// {key}: (.*)", self.source.read_text(), re.MULTILINE)
        return found[1].strip() if found else ""


def compile_case(case, options):
    """Programs are kept by content, so that both devices and all checkouts share them."""
    flags = ["-arch=sm_90", *BUILDS[case.build], *case.header("flags").split(), *(["-DFIXED"] if case.fixed else [])]
    text = case.source.read_bytes()
    folder = options.cache / hashlib.sha256(repr((text, flags, options.nvcc_version)).encode()).hexdigest()[:20]
    folder.mkdir(parents=True, exist_ok=True)
    program = folder / case.source.stem
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            (folder / case.source.name).write_bytes(text)
            libraries = Path(options.nvcc).resolve().parents[1] / "lib64"
            rpath = ["-Xlinker", f"-rpath={libraries}"] if "shared" in flags else []
            command = [options.nvcc, *flags, *rpath, case.source.name, "-o", "partial"]
            subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
            (folder / "partial").rename(program)
    return program


def judge_mistake(case, status, findings):
    marks = case.marks()
    if not findings:
        return f"no finding, status {status}"

    def is_marked(finding):
        places = [finding["location"], *(related["location"] for related in finding["related"])]
        lines = {place["line"] for place in places if (place["file"] or "").endswith(case.source.name)}
        return finding["rule"] in marks and (not case.has_lines or lines & marks[finding["rule"]])

    first = findings[0]
    if not is_marked(first):
        return f"the first finding is {first['rule']} at line {first['location']['line']}, not one of {marks}"
    for rule in case.header("also").split() if case.has_lines else []:
        if not any(finding["rule"] == rule and is_marked(finding) for finding in findings):
            return f"no {rule} on a line with its mark"
    if status != 66 and first["severity"] == "error":
        return f"status {status}"
    return None


def judge_correct(status, output, findings):
    if findings:
        return "false alarm: " + ", ".join(f"{f['rule']} at line {f['location']['line']}" for f in findings)
    if status != 0 or output.splitlines()[-1:] != ["ok"]:
        return f"status {status}, output {output[-200:]!r}"
    return None


def run_case(case, options):
    """What is wrong, or None, and cuvet's text report."""
    try:
        program = compile_case(case, options)
    except subprocess.CalledProcessError as error:
        return "it does not compile", error.stderr
    if options.compile_only:
        return None, ""
    report = options.reports / f"{case.name}.json"
    command = [options.cuvet, "--device", options.device, "--json", report, *options.option]
    command += [*case.header("options").split(), program]
    try:
        run = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=options.timeout, check=False
        )
    except subprocess.TimeoutExpired:
        return f"no end after {options.timeout} s", ""
    report.with_suffix(".txt").write_text(run.stderr)
    if not report.exists():
        return f"no report, status {run.returncode}", run.stderr
    findings = json.loads(report.read_text())["findings"]
    if case.is_mistake:
        return judge_mistake(case, run.returncode, findings), run.stderr
    return judge_correct(run.returncode, run.stdout, findings), run.stderr


def select_cases(options):
    sources = [*sorted(options.cases.glob("mistakes/*.cu")), *sorted(options.cases.glob("correct/*.cu"))]
    cases = [
        Case(source, build, fixed)
        for source in sources
        for build in options.build or ["debug", "release"]
        for fixed in ([False, True] if source.parent.name == "mistakes" else [False])
    ]
    return [
        case
        for case in cases
        if (case.has_lines or not case.is_mistake or case.header("needs") != "debug info")
        and (options.device == "gpu" or not case.is_mistake or case.header("needs") != "gpu")
        and (not options.names or any(re.search(name, case.name) for name in options.names))
    ]


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="regular expressions for NAME.BUILD[.fixed]; default: all")
    parser.add_argument("--cuvet", type=Path, default=ROOT / "build/bin/cuvet")
    parser.add_argument("--nvcc", default="/usr/local/cuda/bin/nvcc")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--build", action="append", choices=BUILDS, help="default: debug and release")
    parser.add_argument("--option", action="append", default=[], help="for cuvet, as in --option=--skip-kernel=*")
    parser.add_argument("--cases", type=Path, default=ROOT / "testcases")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / f"cuvet-cases-{os.getuid()}")
    parser.add_argument("--reports", type=Path, help="keep the text and JSON reports here")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--timeout", type=int, default=120, help="seconds for one run")
    parser.add_argument("--compile-only", action="store_true")
    parser.add_argument("-v", "--verbose", action="count", default=0, help="print failed cases' reports; twice: all")
    options = parser.parse_args()
    options.nvcc_version = subprocess.check_output([options.nvcc, "--version"]).splitlines()[-1]
    return options


def main():
    options = parse_options()
    if options.device == "gpu" and not any(Path(node).exists() for node in ["/dev/nvidiactl", "/dev/dxg"]):
        print("skipped: this machine has no GPU")
        return SKIPPED
    cases = select_cases(options)
    failed = 0
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        options.reports = options.reports or Path(scratch)
        options.reports.mkdir(parents=True, exist_ok=True)
        for case, (fault, report) in zip(cases, pool.map(lambda case: run_case(case, options), cases)):
            failed += fault is not None
            if fault or options.verbose > 1:
                print(f"{'FAIL' if fault else 'pass'} {case.name}: {fault or ''}", flush=True)
                print(report if options.verbose else "", end="")
    print(f"cases: {len(cases) - failed} passed, {failed} failed")
    return 1 if failed or not cases else 0


if __name__ == "__main__":
    sys.exit(main())
