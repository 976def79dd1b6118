"""Choosing the device, and what differs between devices and systems."""

import sys

import torch
from mmengine.device import utils as mmengine_devices

from .errors import InputError

# mmengine would pick Apple's MPS by itself, on which nothing here has been tested.
DEFAULT = 'cpu' if mmengine_devices.DEVICE == 'mps' else mmengine_devices.DEVICE


def checked_device(name: str | torch.device | None) -> torch.device:
    """Return the device of that name, or by default a GPU if there is one; refuse a missing one."""
    try:
        device = torch.device(name or DEFAULT)
    except RuntimeError:
        raise InputError(f'{name!r} is not a device, such as cpu, cuda or cuda:1.') from None
    if device.type != 'cpu':
        module = getattr(torch, device.type, None)
        count = module.device_count() if module is not None and module.is_available() else 0
        if (device.index or 0) >= count:
            raise InputError(f'There is no device {name}: torch finds {count} of that kind.')
    return device


def select_device(name: str | None) -> torch.device:
    """Return the named device, and make mmengine build and run everything on it from now on."""
    device = checked_device(name)
    if device.index is not None and device.type != 'cpu':
        getattr(torch, device.type).set_device(device)
    mmengine_devices.DEVICE = device.type
    return device


def peak_memory(device: torch.device) -> int:
    """Return the most bytes that this process has held so far; on a GPU, in tensors."""
    if device.type == 'cuda':
        return torch.cuda.max_memory_allocated(device)
    if sys.platform == 'win32':
        import psutil

        return psutil.Process().memory_info().peak_wset
    import resource

    unit = 1 if sys.platform == 'darwin' else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
