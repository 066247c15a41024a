"""A plugin framework for retinal OCT.

The public names are listed in `__init__.pyi`. Each is imported on first use, so commands start fast.
"""

import time

import lazy_loader

from octframe.base.offline import stop_telemetry

__version__ = "0.1.0"

stop_telemetry()

IMPORTED = time.time()  # any plugin was imported later

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
