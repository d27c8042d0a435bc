"""_run_worker.py PATH ...: the script that the working child process runs.

The paths are arguments because Slicer's launcher puts its own ahead of any PYTHONPATH.
"""

import sys

if __name__ == "__main__":
    sys.path[:1] = sys.argv[1:]
    from airway_mfn.bridge._worker import serve

    serve(sys.stdin)
