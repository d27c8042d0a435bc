"""Load the module, and run the scenarios one by one."""

import argparse
import sys
import tempfile
import time
import traceback
from pathlib import Path

import qt
import scenarios
import slicer
from user import User

HERE = Path(__file__).parent


def parse_options():
    parser = argparse.ArgumentParser(prog="run.py")
    parser.add_argument("--ct", type=Path, help="a DICOM folder or a file; or a simulated chest")
    parser.add_argument("--pictures", type=Path, help="a folder for screenshots")
    parser.add_argument(
        "--only", nargs="+", default=[""], help="those whose names contain one of these"
    )
    parser.add_argument("--folder", type=Path, help="keeps the scan and its result for a later run")
    parser.add_argument("--reopen", type=Path, help=argparse.SUPPRESS)
    return parser.parse_args()


def load_module():
    """This checkout's, unless Slicer has one already, such as an installed package."""
    if not hasattr(slicer.modules, "airwaymfn"):
        folder = HERE.parents[1] / "AirwayMFN"
        sys.path.insert(0, str(folder))
        factory = slicer.app.moduleManager().factoryManager()
        factory.registerModule(qt.QFileInfo(str(folder / "AirwayMFN.py")))
        assert factory.loadModules(["AirwayMFN"])
    say(f"Slicer {slicer.app.applicationVersion} with {slicer.modules.airwaymfn.path}")


def say(line):
    print(line, flush=True)


def passes(scenario, user):
    start = time.monotonic()
    try:
        with user.watching_for_errors():
            user.start_afresh()
            scenario(user)
    except Exception:
        say(f"FAILED {scenario.__name__}\n{traceback.format_exc()}")
        user.take_picture(f"failed-{scenario.__name__}")
        return False
    say(f"passed {scenario.__name__} ({time.monotonic() - start:.0f} s)")
    return True


def main():
    options = parse_options()
    load_module()
    chosen = [each for each in scenarios.ALL if any(t in each.__name__ for t in options.only)]
    if options.reopen:
        chosen = [lambda user: scenarios.everyday.go_on_correcting(user, options.reopen)]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        user = User(options.folder or Path(folder), options.ct, options.pictures)
        passed = sum(passes(scenario, user) for scenario in chosen)
        slicer.mrmlScene.Clear()
    say(f"{passed} of {len(chosen)} scenarios passed")
    return 0 if 0 < passed == len(chosen) else 1
