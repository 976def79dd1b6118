from .catm import CATMHook
from .checkpoints import CheckpointKeeperHook
from .pictures import PictureHook

__all__ = ['CATMHook', 'CheckpointKeeperHook', 'PictureHook']
