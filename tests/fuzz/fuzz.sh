#!/usr/bin/env bash
# fuzz.sh NVCC [SECONDS [TARGET...]]: runs libFuzzer on each target, starting from what the testcases give.
set -euo pipefail
cd "$(dirname "$0")/../.."
nvcc=$1 seconds=${2:-600} targets=("${@:3}")
if ((${#targets[@]} == 0)); then targets=(image ptx events); fi
work=$PWD/build-fuzz

CXX=clang++ cmake -B "$work" -G Ninja --log-level=WARNING -DCUVET_NVCC="$nvcc" -DCMAKE_BUILD_TYPE=Fuzz -DCMAKE_CXX_FLAGS=\
'-O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS'
cmake --build "$work" --parallel "$(nproc)" --target "${targets[@]/#/fuzz_}"
cmake --build build --parallel "$(nproc)" --target cuvet make_seeds

# The events name the programs, whose debug information is read again for each input.
tests/cases/run_cases.py --nvcc "$nvcc" --cache "$work/programs" --build debug --compile-only '\.debug$'
rm -rf "$work/seeds"
find "$work/programs" -type f -executable -exec build/tests/fuzz/make_seeds "$work/seeds" {} \; &>"$work/seeds.log"
for mode in none speed size; do
  "$nvcc" -fatbin -arch=sm_90 --compress-mode=$mode tests/ptx/programs/small.cu -o "$work/seeds/image/$mode"
done
# Large seeds would take most of the time.
find "$work/seeds" -type f -size +100k -delete

# Leaks are still looked for at the end.
export ASAN_OPTIONS=malloc_context_size=0
for target in "${targets[@]}"; do
  mkdir -p "$work/corpus/$target"
  "$work/tests/fuzz/fuzz_$target" -max_total_time="$seconds" -timeout=20 -detect_leaks=0 -print_final_stats=1 \
    -artifact_prefix="$work/$target-" "$work/corpus/$target" "$work/seeds/$target"
done
