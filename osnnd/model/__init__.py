"""A fitted classifier with named classes, and the file that holds it."""

from osnnd.model.file import load, load_bytes, load_mapped, save, to_bytes
from osnnd.model.fitting import FitOptions, fit
from osnnd.model.model import Model

__all__ = ["FitOptions", "Model", "fit", "load", "load_bytes", "load_mapped", "save", "to_bytes"]
