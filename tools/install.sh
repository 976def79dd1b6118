#!/usr/bin/env bash
# Creates .venv in the repository and installs mmsgg there, unless that is up to date.
# Usage: bash tools/install.sh [tests]      PYTHON names the interpreter (default: python3).
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

python=.venv/bin/python
if ! "$python" -m pip --version >/dev/null 2>&1; then
    "${PYTHON:-python3}" -c 'import sys; sys.version_info >= (3, 11) or sys.exit(
        "mmsgg needs Python 3.11 or later. Name one with PYTHON=/path/to/python.")'
    "${PYTHON:-python3}" -m venv .venv
fi

stamp=".venv/mmsgg-installed${1:+-$1}"
wanted="$PWD $(cat setup.py requirements/*.txt | cksum)"
if [[ -f $stamp && $(<"$stamp") == "$wanted" ]]; then
    exit 0
fi

# mmcv-lite would overwrite the files of a compiled mmcv.
extras=${1:+onnx,$1}
if ! "$python" -m pip show --quiet mmcv 2>/dev/null; then
    extras="mmcv-lite${extras:+,$extras}"
fi
"$python" -m pip install --editable ".${extras:+[$extras]}"

# OpenCV's usual build needs libGL and glib, which slim machines lack.
if ! "$python" -c 'import cv2' 2>/dev/null; then
    "$python" -m pip uninstall --yes opencv-python opencv-python-headless
    "$python" -m pip install opencv-python-headless
fi
echo "$wanted" >"$stamp"
