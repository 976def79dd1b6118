import os
import subprocess

import torch
from mmengine import Config
from mmengine.dist import init_dist, is_distributed

from mmsgg.utils import InputError
from mmsgg.utils.devices import select_device


def start_process_group(cfg: Config) -> None:
    """Select ``cfg.device``, and join the other ranks if ``cfg.launcher`` starts any."""
    device = select_device(cfg.get('device'))
    if cfg.launcher != 'none' and device.index is not None:
        raise InputError(f'Each rank takes its own GPU, so give --device {device.type}.')
    if cfg.launcher == 'none' or is_distributed():
        return
    if cfg.launcher == 'mpi' or device.type != 'cpu':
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
