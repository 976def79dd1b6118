#!/usr/bin/env bash
# Train on N processes per node: one per GPU or, without a GPU, on the CPU.
# For several nodes, run it on each with NNODES, NODE_RANK, MASTER_ADDR and PORT.
set -euo pipefail
[[ ${2:-} =~ ^[1-9][0-9]*$ ]] || { echo "usage: $0 CONFIG N [flags of train.py]" >&2; exit 2; }
exec bash "$(dirname "${BASH_SOURCE[0]}")/launch.sh" torchrun "$2" train "${@:1:1}" "${@:3}"
