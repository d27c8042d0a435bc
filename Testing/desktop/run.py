"""SLICER --python-script run.py [OPTION ...]: use the panel in desktop Slicer as a person would.

It exits with 0 if every scenario passes. Docs/development.md has the options.
"""

import sys
import traceback
from pathlib import Path

import slicer

status = 1
try:
    sys.path[:0] = map(str, list(Path(sys.argv[0]).resolve().parents)[:2])
    from runner import main

    status = main()
except (Exception, SystemExit):
    traceback.print_exc()
# Slicer takes this name away whenever it loads a module, and needs it after a script.
sys = __import__("sys")
slicer.util.exit(status)
