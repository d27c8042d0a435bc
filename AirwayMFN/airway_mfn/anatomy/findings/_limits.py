"""Every threshold on which the verdict turns. Docs/findings.md gives the reasons."""

# The scan
# Just above 1.5 mm, the thickest that counts as thin.
THICK_SLICES_MM = 1.6
# Just below 3 mm, from which on many small airways are missed.
VERY_THICK_SLICES_MM = 2.9
# On thicker slices an open bronchus can look plugged.
PLUG_SLICES_MM = 3.5
# Copies of our scans with more noise lost 14% of their tree or more.
NOISE_HU = 55.0
# Noise that only biases the lungs' densities.
SMOOTH_KERNEL_HU = 30.0
# Motion: how far a slice's edges run one way, from 0 to 1. Set on about twenty patients.
STREAKS = 0.1
# Thick slices smear a still lung's vessels too, so the limit rises from the first to the second.
STREAKY_SLICES_MM = (3.0, 5.0)
THICK_STREAKS = 0.12
# Denser lungs are partly breathed out, or ill. Set on the same patients.
BREATHED_OUT_HU = -818.0
# The scan cuts the lungs if its edge has this share of their largest section.
CUT_SHARE = 0.2
# The same at the bottom, where the recesses beside the diaphragm are wide but hold no airway.
BASE_CUT_SHARE = 0.4
# Width, depth and height that no human's lungs reach.
LARGEST_LUNGS_MM = (400.0, 320.0, 420.0)
# Rolled further than this, one lung lies in front of the other.
ON_THE_SIDE_DEG = 60.0

# The tree
# With fewer, a tree ends at the five lobar bronchi or before them.
NO_TREE_BRANCHES = 10
# Fewer branches cannot reach all 18 segments.
FEW_BRANCHES = 25
# A shorter trunk may be a main bronchus, which would shift every generation.
SHORT_TRACHEA_MM = 20.0
# Only a bronchus at least this wide is reported as narrowed.
CENTRAL_MM = 6.0
# A loss of area that no healthy bronchus of that width shows.
NARROWED_PERCENT = 60.0
# A closed span with less of the tree behind it is only a note.
CLOSED_SHARE = 0.05
# Lung has lost its airways if it is so many times as far from any as the nearest fifth of it is.
FAR_TIMES = 4.5
# The least and the most that this distance can be.
FAR_MM = (25.0, 70.0)
# A smaller share of such lung, about one segment, is not reported.
UNSERVED_SHARE = 0.05

# The lobes
# With more missing, at most one lobe is left, and the result has failed.
MOST_MISSING_LOBES = 3
# A lobe that is named with a lower belief needs checking.
SURE_BELIEF = 0.8
# With less of its fissure seen, most of a border is an estimate.
FISSURE_SEEN_SHARE = 0.5
# Mean and standard deviation of each one's percentage of both lungs (PMC7490509).
LOBE_PERCENT = {
    "RUL": (17.9, 2.4),
    "RML": (9.3, 1.6),
    "RLL": (26.5, 2.6),
    "LUL": (23.1, 2.1),
    "LLL": (23.2, 2.4),
}
# So many standard deviations from the mean, a lobe's size needs checking.
LOBE_SHARE_DEVIATIONS = 3.0
