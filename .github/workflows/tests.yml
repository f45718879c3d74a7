name: Tests

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  # The tests that need the public data skip here, since it is kept outside the project.
  tests:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, python: "3.10", select: "" }
          - { os: ubuntu-24.04-arm, python: "3.13", select: "not slow" }
          - { os: macos-15, python: "3.13", select: "not slow" }
          - { os: macos-15-intel, python: "3.12", select: "not slow" }
          - { os: windows-2025, python: "3.13", select: "not slow", cmake: "-T ClangCL" }
    runs-on: ${{ matrix.os }}
    env:
      CMAKE_ARGS: ${{ matrix.cmake }}
      MACOSX_DEPLOYMENT_TARGET: "13.3"
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
      - uses: actions/setup-python@a26af69be951a213d495a4c3e4e4022e16d87065 # v5.6.0
        with:
          python-version: ${{ matrix.python }}
      - run: pip install ".[test]"
      - run: pytest -m "${{ matrix.select }}"
        shell: bash
      - name: C++ tests, built as for a release
        shell: bash
        run: |
          read -ra arguments <<< "$CMAKE_ARGS"
          cmake -S . -B build/cpp -DCMAKE_BUILD_TYPE=Release -DFACTORIX_TESTS=ON -DFACTORIX_UNITY=ON "${arguments[@]}"
          cmake --build build/cpp --config Release --parallel 3
          ctest --test-dir build/cpp -C Release --output-on-failure --no-tests=error

  free-threaded:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
      - uses: actions/setup-python@a26af69be951a213d495a4c3e4e4022e16d87065 # v5.6.0
        with:
          python-version: 3.14t
      - run: pip install . pandas xarray pytest hypothesis
      - run: pytest tests/test_reliability.py tests/test_portability.py tests/test_engines.py

  lint:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
      - uses: actions/setup-python@a26af69be951a213d495a4c3e4e4022e16d87065 # v5.6.0
        with:
          python-version: "3.11"
      - run: pip install ".[test,lint,docs]"
      - run: python tools/lint.py
      - run: mkdocs build --strict
