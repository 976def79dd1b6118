from .product_head import ProductHead

__all__ = ['ProductHead']
