"""What a person does with the panel, alike in desktop Slicer and on the stand-ins."""

import time

import numpy as np
import slicer

_PATIENCE_SECONDS = 1800


class PanelUser:
    """A subclass has the panel's `ui`, and can `click_in_slice` and `choose_folder`."""

    @property
    def status(self):
        return self.ui.statusLabel.text

    @property
    def volume(self):
        return self.ui.inputVolume.currentNode()

    def raise_errors(self):
        """Those of slots, which Qt does not hand on."""

    def wait_until(self, condition, seconds=_PATIENCE_SECONDS):
        deadline = time.monotonic() + seconds
        while True:
            slicer.app.processEvents()
            self.raise_errors()
            if condition():
                return
            assert time.monotonic() < deadline, f"still waiting; the panel says {self.status!r}"
            time.sleep(0.02)

    def settle(self, seconds=0.0):
        end = time.monotonic() + seconds
        self.wait_until(lambda: time.monotonic() >= end)
        slicer.app.processEvents()

    def reveal(self, widget):
        """Open the tab and the sections that it is in."""
        tabs = self.ui.tabs
        for number in range(tabs.count):
            if tabs.widget(number).isAncestorOf(widget):
                tabs.currentIndex = number
        for section in (self.ui.optionsSection, self.ui.outputsSection, self.ui.advancedSection):
            if section.isAncestorOf(widget):
                section.collapsed = False
        return widget

    def press(self, button):
        self.reveal(button)
        assert button.enabled, f"{button.name} is disabled; the panel says {self.status!r}"
        assert button.visible, f"{button.name} is hidden"
        button.click()
        self.settle()

    def finish(self, button, folder=None):
        """Wait for the work that it starts, after answering its question for a folder."""
        if folder:
            self.choose_folder(folder)
        self.press(button)
        self.wait_until(lambda: not self.ui.progressRow.visible)
        self.settle()

    def apply(self):
        self.finish(self.ui.applyButton)
        assert self.status.startswith("Found "), self.status
        assert self.ui.outputSegmentation.currentNode().GetDisplayNode().GetVisibleSegmentIDs()

    def use_tool(self, button, *points):
        """At these points in world RAS. The tool stays in hand."""
        self.press(button)
        for point in points:
            self.click_in_slice(point)

    def set_sensitivity(self, value):
        self.reveal(self.ui.treeSensitivity).value = value
        self.settle(0.35)

    def pick(self, box, text):
        """The first of its items that begins so."""
        texts = [box.itemText(number) for number in range(self.reveal(box).count)]
        box.currentIndex = next(n for n, own in enumerate(texts) if own.startswith(text))
        self.activate(box)
        self.settle()

    def rows(self, view=None):
        """Those that are not folded away."""
        view = view or self.ui.branchList
        rows = [view.topLevelItem(0)]
        while rows[-1] is not None:
            rows.append(view.itemBelow(rows[-1]))
        return rows[:-1]

    def listed(self):
        return [row.text(0) for row in self.rows()]

    def chosen(self):
        return next((row.text(0) for row in self.ui.branchList.selectedItems()), None)

    def choose(self, name):
        self.ui.branchSearch.text = name
        self.ui.branchList.setCurrentItem(self.rows()[self.listed().index(name)])
        self.ui.branchSearch.clear()
        self.settle()

    def steps(self):
        view = self.reveal(self.ui.historyList)
        return [view.item(row).text() for row in range(view.count)]

    def names(self):
        """Of all branches, as their table has them."""
        return cells(self.ui.outputTable.currentNode(), "Name")

    def lumen(self):
        node = self.ui.outputSegmentation.currentNode()
        segment = node.GetSegmentation().GetNthSegmentID(0)
        return slicer.util.arrayFromSegmentBinaryLabelmap(node, segment, self.volume)


def cells(table, title):
    column = table.GetColumnIndex(title)
    return [table.GetCellText(row, column) for row in range(table.GetNumberOfRows())]


def branch_curves():
    curves = slicer.util.getNodesByClass("vtkMRMLMarkupsCurveNode")
    return [each for each in curves if each.GetAttribute("CellId")]


def curve(name):
    """The first curve with this anatomical name."""
    own = (each for each in branch_curves() if each.GetName().startswith(f"{name} ("))
    return min(own, key=lambda each: int(each.GetAttribute("CellId")))


def points_of(node):
    return slicer.util.arrayFromMarkupsControlPoints(node, world=True)


def middle_of(name):
    points = points_of(curve(name))
    return points[len(points) // 2]


def colours_by_branch(model):
    """The commonest on each branch's part of the surface."""
    ids, colours = (slicer.util.arrayFromModelPointData(model, n) for n in ("CellId", "Colour"))
    pairs, counts = np.unique(np.column_stack([ids, colours]), axis=0, return_counts=True)
    return {branch: tuple(colour) for branch, *colour in pairs[np.argsort(counts)].tolist()}


def is_in_3d(name):
    display = slicer.util.getNode(name).GetDisplayNode()
    return bool(display.GetVisibility() and display.GetVisibility3D())
