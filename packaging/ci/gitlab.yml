# A job for .gitlab-ci.yml, for a project that has cuvet as a submodule in third_party/cuvet.
cuvet:
  image: nvidia/cuda:13.0.0-devel-ubuntu24.04
  variables:
    GIT_SUBMODULE_STRATEGY: normal
  before_script:
    - third_party/cuvet/dev build
    - export PATH="$PWD/third_party/cuvet/build/bin:$PATH"
  script:
    - cmake -B build -DCMAKE_CUDA_FLAGS="-g -lineinfo"
    - cmake --build build
    - cuvet --gitlab cuvet-quality.json --junit cuvet.xml --html cuvet.html ctest --test-dir build --output-on-failure
  artifacts:
    when: always
    paths: [cuvet.html]
    reports:
      codequality: cuvet-quality.json
      junit: cuvet.xml
