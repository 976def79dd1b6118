import os
import subprocess

import torch
from mmengine import Config
from mmengine.dist import init_dist, is_distributed


def start_process_group(cfg: Config) -> None:
    """Join the other ranks, if ``cfg.launcher`` says that there are any."""
    if cfg.launcher == 'none' or is_distributed():
        return
    if cfg.launcher == 'mpi' or torch.cuda.is_available():
        init_dist(cfg.launcher, **cfg.env_cfg.dist_cfg)
        return
    # mmengine's start-up would select a GPU.
    if cfg.launcher == 'slurm':
        os.environ.update(RANK=os.environ['SLURM_PROCID'], WORLD_SIZE=os.environ['SLURM_NTASKS'])
        os.environ.setdefault('MASTER_PORT', '29500')
        if 'MASTER_ADDR' not in os.environ:
            command = ['scontrol', 'show', 'hostname', os.environ['SLURM_NODELIST']]
            os.environ['MASTER_ADDR'] = subprocess.check_output(command, text=True).split()[0]
    torch.distributed.init_process_group('gloo')
