"""SLICER --python-script record_names.py: write down what PythonQt offers on the panel's classes.

The stand-ins in mrml_runtime allow only these names, and each only as the kind that it is here.
"""

import json
import sys
from pathlib import Path

import qt
import slicer

ROOT = Path(sys.argv[0]).resolve().parents[2]


def kind_of(value):
    if "signal" in type(value).__name__.lower():
        return "signals"
    return "methods" if callable(value) else "properties"


def names_of(instance):
    return {
        name: kind_of(getattr(instance, name))
        for name in dir(instance)
        if name[0].islower() and hasattr(instance, name)
    }


def is_widget(instance):
    return hasattr(instance, "isWidgetType") and instance.isWidgetType()


forms = [slicer.util.loadUI(str(path)) for path in ROOT.glob("AirwayMFN/Resources/UI/*.ui")]
named = (vars(slicer.util.childWidgetVariables(form)).values() for form in forms)
widgets = [own for each in named for own in each if is_widget(own)]
others = [qt.QTimer(), qt.QHeaderView(qt.Qt.Horizontal), qt.QVBoxLayout(), qt.QScrollBar()]
base, found = names_of(qt.QWidget()), {}
for instance in [qt.QWidget(), *widgets, *others]:
    name = instance.className()
    inherited = base if is_widget(instance) and name != "QWidget" else {}
    own = sorted(names_of(instance).items() - inherited.items())
    found[name] = {
        kind: " ".join(name for name, its in own if its == kind)
        for kind in ("properties", "methods", "signals")
    }
document = {"slicer": slicer.app.applicationVersion, "classes": dict(sorted(found.items()))}
path = ROOT / "Testing" / "mrml_runtime" / "pythonqt_names.json"
path.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
sys = __import__("sys")
slicer.util.exit(0)
