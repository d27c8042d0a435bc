"""_child.py FOLDER [PATH ...]: the script that the child process runs.

The paths are arguments because Slicer's launcher puts its own ahead of any PYTHONPATH.
"""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[:1] = sys.argv[2:]
    from airway_mfn._worker import work

    sys.exit(work(Path(sys.argv[1])))
