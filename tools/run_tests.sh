#!/usr/bin/env bash
# Runs the linter, the type checker, the build of the manual and the tests in .venv.
# Further arguments go to pytest, and leave out the manual.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# The tests start many processes, and each would compile every module again.
unset PYTHONDONTWRITEBYTECODE
bash tools/install.sh tests
.venv/bin/ruff check .
.venv/bin/ruff format --check .
# Without its cache, mypy keeps one core busy for minutes, so the tests run beside it.
.venv/bin/mypy &
types=$!
# The tests are small, so a process per core beats threads within one.
export OMP_NUM_THREADS=1
pytest=(.venv/bin/python -m pytest -n auto --maxprocesses 4 --dist worksteal)
if (($#)); then
    "${pytest[@]}" "$@"
    wait $types
    exit
fi
# Without --fresh-env, a page that has not changed would not repeat its warnings.
.venv/bin/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs . build/manual
# Most processors have no AVX-512, and torch then takes other kernels.
ONEDNN_MAX_CPU_ISA=AVX2 ATEN_CPU_CAPABILITY=avx2 "${pytest[@]}" tests/models
capability=$(.venv/bin/python -c 'import torch; print(torch.backends.cpu.get_cpu_capability())')
if [[ $capability == AVX512 ]]; then
    "${pytest[@]}" tests/models/test_fast_forms.py tests/models/test_model.py
fi
"${pytest[@]}" --ignore tests/models
wait $types
