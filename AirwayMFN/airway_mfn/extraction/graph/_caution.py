"""How much belief a scan's branches need, in log odds above what the sensitivity asks for.

A poor scan has few sure branches and many doubtful ones. At one threshold for all scans, a much
larger share of its tree would be false.
"""

import numpy as np

from airway_mfn.tree._candidates import Quality

# At the default sensitivity these ask for beliefs of 0.45 and 0.88.
CLEAR_CAUTION = 0.4
_POOREST_CAUTION = 2.6
# From where a scan is clear to where it is poorest.
_SLICES_MM = (2.0, 5.0)
_STREAKS = (0.08, 0.125)


def caution_for(quality: Quality) -> float:
    limits = (quality.slice_mm, _SLICES_MM), (quality.streaks, _STREAKS)
    return max(float(np.interp(*own, (CLEAR_CAUTION, _POOREST_CAUTION))) for own in limits)
