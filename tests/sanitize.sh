#!/usr/bin/env bash
# Runs tests under the sanitizers that docs/install.md lists. Takes the path of nvcc.
set -euo pipefail
cd "$(dirname "$0")/.."
nvcc=$1
failed=0

# A test can pass although a process that it started had a fault, so every report goes to a file, and any file fails.
reports=$(mktemp -d)
trap 'rm -r "$reports"' EXIT
export ASAN_OPTIONS=log_path=$reports/address:handle_abort=1
export UBSAN_OPTIONS=log_path=$reports/undefined:print_stacktrace=1
export TSAN_OPTIONS=log_path=$reports/thread

# build FOLDER TARGETS CMAKE_ARGS...
build() {
  cmake -B "$1" -G Ninja --log-level=WARNING -DCUVET_NVCC="$nvcc" "${@:3}"
  xargs cmake --build "$1" --parallel "$(nproc)" --target <<<"$2"
}

# run_suites FOLDER GTEST_ARGS...
run_suites() {
  for suite in "$1"/tests/*/*_test*; do
    if [[ -f $suite && -x $suite ]]; then "$suite" --gtest_brief=1 "${@:2}" || failed=1; fi
  done
}

# The preloaded libraries hook malloc and bring their own C++ runtime, so they can take only checks that need no runtime.
build build-undefined cuvet_cpu -DCUVET_INJECTED_FLAGS='-O0;-fsanitize=undefined;-fsanitize-undefined-trap-on-error'
# As a shared library beside ASan's, GCC's UBSan runtime ignores log_path.
build build-address "cuvet rules_test $(echo {checks,command,cpu_device,executor,interposer,ptx,report,run}_tests)" \
  -DCMAKE_BUILD_TYPE=Sanitize -DCMAKE_CXX_FLAGS='-fsanitize=address,undefined -D_GLIBCXX_ASSERTIONS' \
  -DCMAKE_EXE_LINKER_FLAGS='-static-libasan -static-libubsan'
cp -r build-undefined/lib build-address
build build-thread 'checks_tests executor_tests' -DCMAKE_BUILD_TYPE=Sanitize -DCMAKE_CXX_FLAGS=-fsanitize=thread

run_suites build-address --gtest_filter='-Integration.*:Html.*'
tests/cases/run_cases.py --cuvet build-address/bin/cuvet --nvcc "$nvcc" || failed=1
run_suites build-thread --gtest_filter='Executor/Compiled.*:Access.*'

find "$reports" -type f -exec cat {} +
[[ $failed == 0 && -z $(ls "$reports") ]]
