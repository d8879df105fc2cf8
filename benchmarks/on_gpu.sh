#!/usr/bin/env bash
# The explicit step on ten million tets, and the core's tests in both precisions, for a GPU with 16 cores beside it.
# It uses the Python in hand and installs nothing. `python3 -m benchmarks` runs all the cases.
set -uo pipefail
cd "$(dirname "$0")/.."
export PYTHONUNBUFFERED=1 XLA_PYTHON_CLIENT_PREALLOCATE=false OPENBLAS_NUM_THREADS=1

python3 -m benchmarks scaling
measured=$?
python3 -m pytest -q -n 14 --dist worksteal tests/test_tensors.py tests/{assembly,basis,fitting,materials,solvers,stepping} &&
  exit "$measured"
