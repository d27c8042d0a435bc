"""run_in_mrml.py SCRIPT.py [ARGUMENT ...]: run a Slicer console script on real MRML.

The scene and its logics are Slicer's own, from slicer-core. The application around them is a
stand-in; Docs/development.md says what that covers.
"""

import runpy
import sys

from mrml_runtime.application import start

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    del sys.argv[0]
    runpy.run_path(sys.argv[0], start(), "__main__")
