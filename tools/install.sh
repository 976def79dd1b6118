#!/usr/bin/env bash
# Creates .venv in the repository and installs mmsgg there, unless that is up to date.
# Usage: bash tools/install.sh [tests]      PYTHON names the interpreter (see .python-version).
# `tests` adds all that the tests and the manual need.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

python=.venv/bin/python
version=$(<.python-version)
if ! "$python" -m pip --version >/dev/null 2>&1; then
    if ! command -v "${PYTHON:=python$version}" >/dev/null; then
        echo "mmsgg needs Python $version. Name one with PYTHON=/path/to/python." >&2
        exit 1
    fi
    "$PYTHON" -m venv .venv
fi
if ! "$python" -c "import sys; sys.exit(sys.version_info < (${version/./, }))"; then
    echo "mmsgg needs Python $version, but .venv has an older one. Remove .venv." >&2
    exit 1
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
# The tests import a small part of the libraries, which Python then compiles as it goes.
"$python" -m pip install --editable ".${extras:+[$extras]}" \
    ${1:+--no-compile --requirement requirements/docs.txt}

# OpenCV's usual build needs libGL and glib, which slim machines lack.
if ! "$python" -c 'import cv2' 2>/dev/null; then
    "$python" -m pip uninstall --yes opencv-python opencv-python-headless
    "$python" -m pip install opencv-python-headless
fi
echo "$wanted" >"$stamp"
