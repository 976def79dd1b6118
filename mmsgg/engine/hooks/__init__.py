from .catm import CATMHook
from .checkpoints import CheckpointKeeperHook
from .pictures import PictureHook
from .recovery import RecoveryHook

__all__ = ['CATMHook', 'CheckpointKeeperHook', 'PictureHook', 'RecoveryHook']
