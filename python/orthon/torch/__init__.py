"""Orthon in PyTorch. Importing this registers the operators in `torch.ops.orthon`."""

from . import _functions, _operators  # noqa: F401
from ._patch import Patch, patch

__all__ = ["Patch", "patch"]
