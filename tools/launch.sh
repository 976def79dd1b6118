#!/usr/bin/env bash
# What dist_*.sh and slurm_*.sh share. PYTHON names the interpreter.
# Usage: launch.sh torchrun N TOOL [arguments]  |  launch.sh srun PARTITION JOB_NAME TOOL [arguments]
set -euo pipefail
tools=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

python=${PYTHON:-python3}
if [[ -z ${PYTHON:-}${VIRTUAL_ENV:-} && -x $tools/../.venv/bin/python ]]; then
    python=$tools/../.venv/bin/python
fi

if [[ $1 == torchrun ]]; then
    exec "$python" -m torch.distributed.run --nproc-per-node "$2" \
        --nnodes "${NNODES:-1}" --node-rank "${NODE_RANK:-0}" \
        --master-addr "${MASTER_ADDR:-127.0.0.1}" --master-port "${PORT:-29500}" \
        "$tools/$3.py" "${@:4}" --launcher pytorch
fi

tasks=${GPUS:-8}
per_node=${GPUS_PER_NODE:-8}
per_node=$((per_node < tasks ? per_node : tasks))
read -ra more <<<"${SRUN_ARGS:-}"
MASTER_PORT=${PORT:-29500} exec srun --partition "$2" --job-name "$3" --gres "gpu:$per_node" \
    --ntasks "$tasks" --ntasks-per-node "$per_node" --cpus-per-task "${CPUS_PER_TASK:-5}" \
    --kill-on-bad-exit=1 ${more[@]+"${more[@]}"} "$python" -u "$tools/$4.py" "${@:5}" --launcher slurm
