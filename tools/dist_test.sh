#!/usr/bin/env bash
# Test on N processes per node: one per GPU or, without a GPU, on the CPU.
# For several nodes, run it on each with NNODES, NODE_RANK, MASTER_ADDR and PORT.
set -euo pipefail
[[ ${3:-} =~ ^[1-9][0-9]*$ ]] || { echo "usage: $0 CONFIG CHECKPOINT N [flags of test.py]" >&2; exit 2; }
exec bash "$(dirname "${BASH_SOURCE[0]}")/launch.sh" torchrun "$3" test "${@:1:2}" "${@:4}"
