"""Scene graph generation on OpenMMLab. Importing this package loads no model library."""

from mmengine.config.utils import MODULE2PACKAGE

from .compat import install_import_hooks
from .version import __version__

install_import_hooks()
# Lets a config inherit from 'mmsgg::stsgg/motif_vg.py'.
MODULE2PACKAGE['mmsgg'] = 'mmsgg'

__all__ = ['__version__']
