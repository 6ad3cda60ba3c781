"""find_torch.py FOLDER: describes the installed PyTorch for CMakeLists.txt, or fails if the backend cannot use it."""

import sys
from pathlib import Path

import torch
from torch.utils import cpp_extension

if torch.__version__ < "2.12" or not torch.distributed.is_available():
    sys.exit(f"it needs PyTorch 2.12 or later with torch.distributed, and this is {torch.__version__}")

folder = Path(sys.argv[1])
lists = {"torch_include_folders": cpp_extension.include_paths(), "torch_library_folders": cpp_extension.library_paths()}
(folder / "torch.cmake").write_text("".join(f"set({name} [=[{';'.join(paths)}]=])\n" for name, paths in lists.items()))
(folder / "built_for.txt").write_text(torch.__version__)
