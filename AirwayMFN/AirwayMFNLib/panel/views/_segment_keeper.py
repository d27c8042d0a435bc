"""Keep a loaded scene's segments in sight.

If an earlier scene had a segmentation, the slice controllers hide this one's as loading ends.
"""

import slicer
from slicer.util import VTKObservationMixin

from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._record import records

# Beyond the priority of Slicer's own observers.
_PRIORITY = 100.0


class SegmentKeeper(VTKObservationMixin):
    def __init__(self) -> None:
        super().__init__()
        self._visible: list[tuple[Node, str]] = []
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.EndBatchProcessEvent, self._note, priority=_PRIORITY)
        self.addObserver(scene, scene.EndBatchProcessEvent, self._putBack, priority=-_PRIORITY)

    def _note(self, *_event: object) -> None:
        nodes = (r.GetNodeReference(role) for r in records() for role in ("segmentation", "lobes"))
        displays = [node.GetDisplayNode() for node in nodes if node and node.GetDisplayNode()]
        self._visible = [(each, own) for each in displays for own in each.GetVisibleSegmentIDs()]

    def _putBack(self, *_event: object) -> None:
        while self._visible:
            display, segmentId = self._visible.pop()
            display.SetSegmentVisibility(segmentId, True)
