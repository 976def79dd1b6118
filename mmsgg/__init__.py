"""Scene graph generation on OpenMMLab. Importing this package loads no model library."""

from .compat import install_import_hooks
from .version import __version__

install_import_hooks()

__all__ = ['__version__']
