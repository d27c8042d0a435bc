"""The steps of Docs/walkthroughs/slicer.md, by the words that it prints in bold."""

import json
import re
from pathlib import Path

import slicer

from panel_user import middle_of

PAGE = Path(__file__).parents[1] / "Docs" / "walkthroughs" / "slicer.md"


class Reader:
    """Finds each control by the page's next words in bold, so neither can change alone."""

    def __init__(self, user):
        self.user, self.left = user, re.findall(r"\*\*(.+?)\*\*", PAGE.read_text("utf-8"))

    def reads(self, control):
        assert control.text.startswith(self.left.pop(0)), control.text
        return control

    def opens_tab(self):
        tabs = self.user.ui.tabs
        tabs.currentIndex = [tabs.tabText(n) for n in range(tabs.count)].index(self.left.pop(0))
        self.user.settle()


def follow(user, folder, look=lambda _name: None):
    """With the CT loaded. `look` is called at each step that changes the views."""
    ui, reader = user.ui, Reader(user)
    reader.reads(ui.inputVolumeLabel)
    assert user.volume is not None
    user.finish(reader.reads(ui.applyButton))
    assert ui.verdictLabel.text in ("Good", "Needs checking")
    reader.reads(ui.findingsButton)
    look("result")

    reader.opens_tab()
    reader.reads(ui.treeSensitivityLabel)
    before = user.lumen().sum()
    user.set_sensitivity(0.1)
    assert user.lumen().sum() < before
    user.set_sensitivity(0.5)

    user.press(reader.reads(ui.nextPlaceButton))
    look("place")
    accept, reject = reader.reads(ui.acceptButton), reader.reads(ui.rejectButton)
    if reject.enabled:
        user.press(reject)
    while accept.enabled:
        user.press(accept)
    assert ui.verdictLabel.text.endswith("reviewed")

    whole = user.lumen().sum()
    user.use_tool(reader.reads(ui.notAirwayButton), middle_of("RML"))
    assert user.lumen().sum() < whole
    reader.reads(ui.airwayHereButton)
    user.press(reader.reads(ui.stopToolButton))
    user.press(reader.reads(ui.undoButton))
    assert user.lumen().sum() == whole

    reader.opens_tab()
    user.click_in_slice(middle_of("LLL"))
    assert user.rows(ui.figuresList)[0].text(0) == "LLL"
    user.press(reader.reads(ui.plotButton))
    assert slicer.util.getNodesByClass("vtkMRMLPlotSeriesNode")[0].GetName().startswith("LLL")
    look("plot")

    reader.opens_tab()
    assert all(float(row.text(1)) > 0 for row in user.rows(ui.lobeList))
    user.press(reader.reads(ui.lungTableButton))
    look("lungs")

    reader.opens_tab()
    user.finish(reader.reads(ui.exportButton), folder)
    for name in re.findall(r"`([\w.]+\.\w+)`", PAGE.read_text("utf-8")):
        assert (folder / name).stat().st_size, name
    assert len(json.loads((folder / "tree.json").read_bytes())["branches"]) == len(user.names())
    assert not reader.left
