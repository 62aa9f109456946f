# .github/workflows/cuvet.yml, for a project that has cuvet as a submodule in third_party/cuvet.
name: cuvet
on: [push, pull_request]
permissions:
  contents: read
  security-events: write
jobs:
  cuvet:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      # Install the CUDA toolkit here, as for any other build.
      - run: |
          cmake -B build -DCMAKE_CUDA_FLAGS="-g -lineinfo"
          cmake --build build
      - uses: ./third_party/cuvet
        with:
          run: ctest --test-dir build --output-on-failure
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() && hashFiles('cuvet-reports/cuvet.sarif') != '' }}
        with:
          sarif_file: cuvet-reports/cuvet.sarif
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: cuvet-reports
          path: cuvet-reports
