#!/usr/bin/env bash
# Installs mmsgg into .venv, trains Motif with ST-SGG on the synthetic sample, prints the scores
# and draws predicted graphs. Further arguments go to tools/train.py.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

bash tools/install.sh
.venv/bin/python tools/train.py configs/stsgg/motif_vg.py \
    --dataset sample --detector tiny --work-dir work_dirs/quickstart "$@"

echo
echo 'Those scores are on synthetic scenes. For your own commands: source .venv/bin/activate'
