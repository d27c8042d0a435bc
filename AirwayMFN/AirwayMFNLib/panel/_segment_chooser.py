"""One box with every segment in the scene."""

from typing import Any

import slicer

from AirwayMFNLib.nodes._parameters import Node


class SegmentChooser:
    """`none` is the text for choosing none."""

    def __init__(self, box: Any, none: str) -> None:
        self._box, self._none = box, none
        self._offered: list[tuple[Node, str, str]] = []
        box.addItem(none)

    @property
    def chosen(self) -> tuple[Node, str] | None:
        """A segmentation, and the id of its segment."""
        return self._offered[self._box.currentIndex - 1][:2] if self._box.currentIndex > 0 else None

    def refresh(self) -> None:
        offered = [
            (node, own, f"{node.GetSegmentation().GetSegment(own).GetName()} ({node.GetName()})")
            for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
            for own in node.GetSegmentation().GetSegmentIDs()
        ]
        if offered != self._offered:
            chosen, self._offered = self.chosen, offered
            self._box.clear()
            self._box.addItems([self._none, *(text for _node, _id, text in offered)])
            places = {own[:2]: place for place, own in enumerate(offered, 1)}
            self._box.currentIndex = places.get(chosen, 0) if chosen else 0
