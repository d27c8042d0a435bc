"""Patterns of anatomy that span several nodes, as cues. Training decides what each is worth."""

from dataclasses import replace

import numpy as np

from airway_mfn.extraction.graph._cues import densities_hu
from airway_mfn.extraction.graph._evidence import Evidence
from airway_mfn.geometry._volume import Array
from airway_mfn.inference._graph import RootedTree

PATTERN_CUES = ("dead end", "plain bronchus", "unwalled")

# Radii: a bronchus rather than a twig; a central airway; and the narrowest stump or dead end.
_BRONCHUS_MM = 1.8
_CENTRAL_MM = 3.5
_STUMP_MM = 1.5
# About a segment's worth of tree.
_SEGMENT_NODES = 30
# A wall's contrast to the lumen: next to none, plain, and that of solid tissue all round.
_UNWALLED_HU = 100.0
_WALLED_HU = 200.0
_IN_TISSUE_HU = 500.0
# Lung is denser than this, and a wide lumen is not.
_LUMEN_HU = -945.0
# The classifier can see airway right through a thin wall, as to the oesophagus. Blur alone makes
# no lumen as dense as this.
_SOLID_HU = -100.0
# So many times wider than the way into it, air is a bulla.
_BALLOONING = 3.0


def pattern_cues(evidence: Evidence, tree: RootedTree, lung_nodes: Array) -> Array:
    """(nodes, 3), each true or false. `lung_nodes` is from `lung_nodes_beyond`.

    A dead end is a bridge through tissue to wide air that leads to no lung, as the oesophagus, or
    through a central wall to nothing but twigs. A plain bronchus is walled, and feeds much lung or
    is open from the trachea, as a stump is. What is wide and unwalled is plain lung or a bulla.
    """
    piece, radius = evidence.pieces.label, evidence.graph.nodes.radius_mm
    is_wide = radius > _BRONCHUS_MM
    dead_end = (lung_nodes == 0) & (evidence.pieces.width_mm > _STUMP_MM)
    dead_end |= (radius[tree.parent] > _CENTRAL_MM) & (tree.subtree_sums(is_wide) == 0)
    dead_end &= (piece != piece[tree.parent]) & evidence.crosses_tissue[tree.edge]
    centre_hu, least_hu, usual_hu = densities_hu(evidence.node_cues)
    is_plain = (lung_nodes >= _SEGMENT_NODES) & (least_hu > _WALLED_HU) & is_wide
    is_open = tree.path_sums(evidence.densest_hu[tree.edge] > _SOLID_HU) == 0
    is_plain |= (
        evidence.pieces.holds_trachea & is_open & (radius > _STUMP_MM) & (least_hu > _IN_TISSUE_HU)
    )
    unwalled = (usual_hu < _UNWALLED_HU) & (centre_hu > _LUMEN_HU)
    unwalled |= (least_hu < _UNWALLED_HU) & (radius > _BALLOONING * tree.path_minima(radius))
    return np.column_stack([dead_end, is_plain, unwalled & is_wide])


def lung_nodes_beyond(evidence: Evidence, tree: RootedTree) -> Array:
    """How many narrow nodes in aerated lung hang from each node without a gap."""
    piece, below_root = evidence.pieces.label, tree.order[1:]
    unbroken = below_root[piece[below_root] == piece[tree.parent[below_root]]]
    in_lung = (evidence.lung_share > 0.5) & (evidence.graph.nodes.radius_mm < 2.5)
    return replace(tree, order=np.concatenate([tree.order[:1], unbroken])).subtree_sums(in_lung)
