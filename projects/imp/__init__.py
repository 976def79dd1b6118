from .imp_head import IMPHead

__all__ = ['IMPHead']
