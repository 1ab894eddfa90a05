name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  tests:
    name: ${{ matrix.os }}, ${{ matrix.releases }} releases
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.11", releases: lowest, extras: "test,torch" }
          - { os: ubuntu-latest, python: "3.14", releases: newest, extras: "test,torch,lint,docs" }
          - { os: windows-latest, python: "3.14", releases: newest, extras: "test,torch" }
          # Without PyTorch: the tests would load it beside LightGBM, which crashes on macOS.
          - { os: macos-latest, python: "3.14", releases: newest, extras: test }
    env:
      UV_SYSTEM_PYTHON: "1"
      UV_TORCH_BACKEND: cpu
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install the boosters' OpenMP runtime
        if: runner.os == 'macOS'
        run: brew install libomp
      - name: Pin the lower bounds
        if: matrix.releases == 'lowest'
        run: |
          { python .ci/lowest.py; echo "torch==2.5.*"; } > "$RUNNER_TEMP/pins.txt"
          echo "UV_CONSTRAINT=$RUNNER_TEMP/pins.txt" >> "$GITHUB_ENV"
      - name: Install
        run: |
          python -m pip install uv
          uv pip install -e ".[${{ matrix.extras }}]"
      - name: Lint
        if: contains(matrix.extras, 'lint')
        run: |
          ruff check .
          ruff format --check .
          mypy
          lint-imports
          mkdocs build --strict
      - name: Test
        run: pytest -n auto
