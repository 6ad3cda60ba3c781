"""Loads the backend's extension module, which works only with the PyTorch that it was compiled against."""

from pathlib import Path

import torch

_REMEDY = (
    "Build it again, in this environment: pip install --force-reinstall --no-deps --no-cache-dir "
    "TENON_SOURCE/bindings/python"
)

_record = Path(__file__).with_name("built_for.txt")
if not _record.exists():
    raise ImportError(f"tenon.torch is missing: the package was built without PyTorch 2.12 or later. {_REMEDY}")
if _record.read_text() != torch.__version__:
    raise ImportError(f"tenon.torch was built for PyTorch {_record.read_text()}, not {torch.__version__}. {_REMEDY}")

from tenon.torch import _backend as backend  # noqa: E402

__all__ = ["backend"]
