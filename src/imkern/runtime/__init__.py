"""Running independent tasks: threads or Dask, progress, the disk cache, compilation. Internal."""

from imkern.runtime.errors import ImkernWarning, InputError, require, warn
from imkern.runtime.settings import config

__all__ = ["ImkernWarning", "InputError", "config", "require", "warn"]
