import torch
from mmengine import Config
from mmengine.dist import init_dist, is_distributed


def start_process_group(cfg: Config) -> None:
    """Join the other ranks, if ``cfg.launcher`` says that there are any."""
    if cfg.launcher == 'none' or is_distributed():
        return
    if cfg.launcher == 'pytorch' and not torch.cuda.is_available():
        # mmengine's start-up would select a GPU.
        torch.distributed.init_process_group('gloo')
    else:
        init_dist(cfg.launcher, **cfg.env_cfg.dist_cfg)
