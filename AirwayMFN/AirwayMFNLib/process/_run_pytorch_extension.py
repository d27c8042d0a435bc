"""_run_pytorch_extension.py EXTENSION TARGET LOG: in Slicer, install torch into TARGET."""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

if __name__ == "__main__":
    extension, target, log = sys.argv[1:]
    Path(target).mkdir()
    sys.path[:0] = [target, extension]
    from PyTorchUtils import PyTorchUtilsLogic

    # The extension prints pip's lines, and Slicer would keep them in its console.
    with Path(log).open("a", buffering=1, encoding="utf-8") as lines, redirect_stdout(lines):
        # This first installs the extension's own helper, which belongs with Slicer's packages.
        PyTorchUtilsLogic.getCompatibleComputationBackends()
        # On macOS the extension also asks for an older NumPy, which must not replace Slicer's.
        os.environ["PIP_TARGET"] = target
        PyTorchUtilsLogic().installTorch(askConfirmation=False, torchVersionRequirement=">=2.2")
