"""The branches as an outline that opens as far as the lobes, with a search."""

from collections.abc import Callable
from typing import Any

import qt
from slicer.i18n import tr as _

from airway_mfn.bridge import (
    SEGMENT_NAMES,
    Branch,
    Extraction,
    branch_colours,
    children_of,
    lineage,
)
from AirwayMFNLib.panel._form import fitColumns, number, rowOf, swatch

_FIGURES = ("diameter_mm", "wall_thickness_mm")
# In a tree without names, what is open at first ends here.
_DEEPEST_OPEN = 3


def partOf(branch: Branch) -> str:
    """Its own name, or else that of the smallest part of the lungs that it lies in."""
    return branch.name or branch.subsegment or branch.segment or branch.lobe or ""


def labelOf(branch: Branch) -> str:
    if branch.name:
        return branch.name
    if part := partOf(branch):
        return _("Branch {id} in {part}").format(id=branch.id, part=part)
    return _("Branch {id}").format(id=branch.id)


class BranchList:
    """Rows are made as they come into the open. `onChosen` follows the user's choice of one."""

    def __init__(self, view: Any, search: Any, onChosen: Callable[[], None]) -> None:
        self._view, self._search, self._onChosen = view, search, onChosen
        self._tree: Extraction | None = None
        self._children: list[list[int]] = []
        self._colours: list[list[int]] = []
        self._rows: dict[int, Any] = {}
        # By key, which outlasts a correction.
        self._isOpen: dict[int | None, bool] = {}
        self.chosen: Branch | None = None
        fitColumns(view)
        view.connect("itemSelectionChanged()", self._onSelected)
        view.connect("itemExpanded(QTreeWidgetItem*)", self._onExpanded)
        view.connect("itemCollapsed(QTreeWidgetItem*)", self._onCollapsed)
        search.connect("textChanged(QString)", self._fill)

    def forget(self) -> None:
        """What was open and chosen, since another run's keys mean other branches."""
        self._isOpen, self.chosen = {}, None

    def show(self, tree: Extraction | None) -> None:
        self._tree, key = tree, self.chosen and self.chosen.key
        branches = tree.tree.branches if tree else ()
        self.chosen = next((branch for branch in branches if branch.key == key), None)
        if tree:
            self._children = _inAnatomicalOrder(tree)
            self._colours = branch_colours(tree.tree, "lobe").tolist()
        self._fill()

    def choose(self, branch: Branch) -> None:
        """Without calling `onChosen`."""
        assert self._tree is not None
        self.chosen = branch
        self._isOpen |= {above.key: True for above in lineage(self._tree.tree, branch.id)[:-1]}
        self._search.clear()
        self._fill()
        self._view.scrollToItem(self._rows[branch.id])

    def _branchOf(self, row: Any) -> Branch:
        assert self._tree is not None
        return self._tree.tree.branches[row.data(0, qt.Qt.UserRole)]

    def _onSelected(self) -> None:
        if rows := self._view.selectedItems():
            self.chosen = self._branchOf(rows[0])
            self._onChosen()

    def _onExpanded(self, row: Any) -> None:
        self._isOpen[(branch := self._branchOf(row)).key] = True
        if not row.childCount():
            self._addChildren(branch)

    def _onCollapsed(self, row: Any) -> None:
        self._isOpen[self._branchOf(row).key] = False

    def _fill(self) -> None:
        view, scrolled = self._view, self._view.verticalScrollBar().value
        view.blockSignals(True)
        view.clear()
        self._rows = {}
        if self._tree and (sought := self._search.text.strip().casefold()):
            for branch in (own for own in self._tree.tree.branches if _matches(own, sought)):
                view.addTopLevelItem(self._newRow(branch))
        elif self._tree:
            view.addTopLevelItem(self._newRow(trachea := self._tree.tree.branches[0]))
            self._unfold(trachea)
        view.doItemsLayout()
        if self.chosen and (row := self._rows.get(self.chosen.id)) is not None:
            view.setCurrentItem(row)
        view.verticalScrollBar().value = scrolled
        view.blockSignals(False)

    def _unfold(self, branch: Branch) -> None:
        """If it is to be open."""
        if self._children[branch.id]:
            row = self._rows[branch.id]
            row.setChildIndicatorPolicy(qt.QTreeWidgetItem.ShowIndicator)
            isCentral = branch.name or branch.generation < _DEEPEST_OPEN
            if self._isOpen.get(branch.key, isCentral and not branch.lobe):
                self._addChildren(branch)
                row.setExpanded(True)

    def _addChildren(self, branch: Branch) -> None:
        assert self._tree is not None
        for child in (self._tree.tree.branches[n] for n in self._children[branch.id]):
            self._rows[branch.id].addChild(self._newRow(child))
            self._unfold(child)

    def _newRow(self, branch: Branch) -> Any:
        assert self._tree is not None
        measured = self._tree._outcome.measured[branch.id]
        figures = (number(measured.values[name], 2) for name in _FIGURES)
        self._rows[branch.id] = row = rowOf(labelOf(branch), *figures, number(branch.length_mm, 1))
        row.setData(0, qt.Qt.UserRole, branch.id)
        red, green, blue = self._colours[branch.id]
        row.setIcon(0, swatch((red, green, blue)))
        for column, name in enumerate(_FIGURES, 1):
            row.setToolTip(column, measured.empty.get(name, ""))
        return row


def _matches(branch: Branch, sought: str) -> bool:
    names = (branch.name, branch.lobe, branch.segment, branch.subsegment)
    return sought == str(branch.id) or any(sought in (name or "").casefold() for name in names)


def _inAnatomicalOrder(tree: Extraction) -> list[list[int]]:
    """Each branch's children, by the first segment that each leads to."""
    branches, places = tree.tree.branches, {name: n for n, name in enumerate(SEGMENT_NAMES)}
    first = [places.get(branch.segment or "", len(places)) for branch in branches]
    for branch in branches[:0:-1]:
        first[branch.parent or 0] = min(first[branch.parent or 0], first[branch.id])
    return [sorted(own, key=first.__getitem__) for own in children_of(tree.tree)]
