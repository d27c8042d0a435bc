"""Names that only stand-ins answer to here must exist in desktop Slicer.

Everything else that the module calls is real in the other tests.
"""

import ast
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
import slicer
from PySide6 import QtCore, QtWidgets

from mrml_runtime import scripted_module, widgets

MODULE = Path(__file__).parents[2] / "AirwayMFN"
SOURCES = [MODULE / "AirwayMFN.py", *(MODULE / "AirwayMFNLib").rglob("*.py")]
FORMS = list(map(ElementTree.parse, (MODULE / "Resources" / "UI").glob("*.ui")))
NODES = [node for path in SOURCES for node in ast.walk(ast.parse(path.read_text("utf-8")))]


@pytest.fixture(scope="module")
def api(request):
    path = request.config.getoption("--slicer-api")
    if path is None:
        pytest.skip("needs the list of Slicer's names: pass --slicer-api=FILE")
    return json.loads(path.read_text("utf-8"))


def used_on(owner):
    return {n.attr for n in NODES if isinstance(n, ast.Attribute) and ast.unparse(n.value) == owner}


def members(api, class_name):
    entry = api["widgets"].get(class_name)
    if entry is None:
        return set()
    own = {*entry["properties"], *entry["signals"]}
    own |= {signature.partition("(")[0] for signature in entry["slots"] + entry["invokables"]}
    return own.union(*(members(api, base) for base in entry["bases"]))


def test_every_name_taken_from_slicer_itself_is_in_slicer_core():
    assert len(used_on("slicer")) > 5
    assert [name for name in used_on("slicer") if not hasattr(slicer, name)] == []


def test_utilities_and_their_keywords_exist_in_5_12_and_5_10(api):
    listed, absent = api["python"]["slicer.util"], api["absent_in_5_10"]["slicer.util"]
    assert "loadUI" in used_on("slicer.util") <= {*listed["functions"], *listed["classes"]}
    for call in (node for node in NODES if isinstance(node, ast.Call)):
        owner, _, name = ast.unparse(call.func).rpartition(".")
        if owner == "slicer.util" and name in listed["functions"]:
            assert absent.get(name) != "function"
            allowed = set(listed["functions"][name]) - set(absent.get(name, []))
            assert {f"{keyword.arg}=" for keyword in call.keywords} <= allowed


def test_the_application_has_what_is_used(api):
    application = members(api, "qSlicerApplication") | set(dir(QtWidgets.QApplication))
    assert "temporaryPath" in used_on("slicer.app") <= application


def test_the_stand_in_base_classes_invent_no_method(api):
    classes = api["python"]["slicer.ScriptedLoadableModule"]["classes"]
    assert len(classes) >= 4
    for name, listed in classes.items():
        own = {member for member in vars(getattr(scripted_module, name)) if member[0] != "_"}
        assert own <= set(listed["methods"])


@pytest.mark.parametrize("name", widgets.STAND_INS)
def test_the_stand_in_widgets_and_the_form_invent_no_member(api, name):
    real, stand_in = members(api, name) | {"text", "toolTip"}, widgets.STAND_INS[name]
    for member, value in vars(stand_in).items():
        if isinstance(value, QtCore.Signal):
            assert any(signature.startswith(f"{member}(") for signature in real)
        elif member[0] != "_" and member != "staticMetaObject":
            assert member in real
    path = f".//widget[@class='{name}']/property"
    set_in_form = {own.get("name") for form in FORMS for own in form.iterfind(path)}
    assert set_in_form
    assert set_in_form <= real


def test_no_two_widgets_have_one_name():
    names = [widget.get("name") for form in FORMS for widget in form.iter("widget")]
    assert len(names) == len(set(names)) > 100


def test_translatable_strings_are_literals_with_named_placeholders():
    texts = [n.args[0] for n in NODES if isinstance(n, ast.Call) and ast.unparse(n.func) == "_"]
    assert len(texts) > 20
    assert all(isinstance(text, ast.Constant) for text in texts)
    assert not any(re.search(r"\{\d*\}", text.value) for text in texts)
