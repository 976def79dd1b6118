from .gpsnet_head import GPSNetHead

__all__ = ['GPSNetHead']
