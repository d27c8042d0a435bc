"""What a user has done to the airways in Segment Editor becomes a correction like the others."""

from contextlib import suppress
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from airway_mfn.bridge import NOT_SEEN_OPEN, Extraction, InputError, image_on
from AirwayMFNLib._errors import ExtractionError
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._record import findRecord
from AirwayMFNLib.nodes._result import Result, republish
from AirwayMFNLib.nodes._segment import hasSegment, isEdited, maskOf, ownSegmentIds
from AirwayMFNLib.nodes._stored import earlierCorrections, storedTree


def editedTree(volume: Node) -> Extraction:
    """The volume's tree, once any edit is part of it."""
    tree = storedTree(volume)
    if not isEdited(findRecord(volume)):
        return tree
    takeEdit(volume)
    return storedTree(volume)


def correctionsToReplay(volume: Node) -> dict[str, Any]:
    """For the child process, which draws the lobes around the corrected tree."""
    if (record := findRecord(volume)) is None:
        return {}
    # An edit that cannot be taken is set aside when the new result comes.
    with suppress(ExtractionError):
        editedTree(volume)
    return {"corrections": list(map(vars, earlierCorrections(record, volume)))}


def takeEdit(volume: Node) -> Result:
    tree, record = storedTree(volume), findRecord(volume)
    if record is None or not hasSegment(record):
        raise ExtractionError(_("The result's segment is gone."))
    outcome, segmentation = tree._outcome, record.GetNodeReference("segmentation")
    mask, flat = maskOf(segmentation, ownSegmentIds(record), volume), outcome.candidates.lumen.flat
    if not segmentation.GetSegmentation().GetSegment(ownSegmentIds(record)[1]):
        mask.ravel()[flat[outcome.voxel_labels == NOT_SEEN_OPEN]] = True
    kept = flat[outcome.voxel_labels > 0]
    if np.count_nonzero(mask) == len(kept) and mask.ravel()[kept].all():
        return republish(volume, tree)
    try:
        edited = tree._with_edit(image_on(outcome.frame, mask))
    except InputError as error:
        raise ExtractionError(
            _("The segment has been edited, and that cannot become a correction: {reason}").format(
                reason=error
            )
        ) from error
    return republish(volume, edited)
