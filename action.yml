name: cuvet
description: Runs CUDA programs under cuvet, with or without a GPU, and annotates each mistake
inputs:
  run:
    description: The shell commands to check, such as `ctest --test-dir build`
    required: true
  options:
    description: Options for cuvet, separated by spaces
    default: ""
  reports:
    description: The folder that gets cuvet.json, cuvet.sarif, cuvet.xml and cuvet.html
    default: cuvet-reports
runs:
  using: composite
  steps:
    - name: Build cuvet, unless it is installed
      shell: bash
      run: |
        if ! command -v cuvet; then
          "$GITHUB_ACTION_PATH/dev" build
          echo "$GITHUB_ACTION_PATH/build/bin" >>"$GITHUB_PATH"
        fi
    - name: Check
      shell: bash
      env:
        CUVET_ACTION_RUN: ${{ inputs.run }}
        CUVET_ACTION_OPTIONS: ${{ inputs.options }}
        CUVET_ACTION_REPORTS: ${{ inputs.reports }}
      run: |
        mkdir -p "$CUVET_ACTION_REPORTS"
        name=${CUVET_ACTION_REPORTS//%/%%}/cuvet
        read -ra options <<<"${CUVET_ACTION_OPTIONS//$'\n'/ }"
        cuvet --json "$name.json" --sarif "$name.sarif" --junit "$name.xml" --html "$name.html" "${options[@]}" \
          -- bash -eo pipefail -c "$CUVET_ACTION_RUN"
