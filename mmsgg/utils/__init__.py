from .errors import InputError
from .files import atomic_path, atomic_write, read_json, set_aside, write_json

__all__ = ['InputError', 'atomic_path', 'atomic_write', 'read_json', 'set_aside', 'write_json']
