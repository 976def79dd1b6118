"""Parts that live outside the core. A config names one in ``custom_imports``."""
