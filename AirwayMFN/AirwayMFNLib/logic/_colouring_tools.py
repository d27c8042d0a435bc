"""Questions whose answer is a table and a coloured tree. Points are world RAS."""

from collections.abc import Iterable, Mapping, Sequence

from slicer.i18n import tr as _

from airway_mfn.bridge import (
    QUIET_FLOW_L_PER_S,
    Airflow,
    Comparison,
    airflow_colours,
    change_colours,
    compare,
    expiration_rows,
    top_of_scale_pa,
)
from AirwayMFNLib._errors import ExtractionError, coreErrors
from AirwayMFNLib.logic._edits import editedTree
from AirwayMFNLib.nodes._geometry import localPoint
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes.drawing._coloured_tree import addColouredTree

Place = str | Sequence[float]


class ColouringTools:
    def airflow(
        self,
        volumeNode: Node,
        flowLPerS: float = QUIET_FLOW_L_PER_S,
        *,
        opened: Mapping[str, float] | Iterable[tuple[Place, float]] = (),
        shut: Iterable[Place] | str = (),
    ) -> tuple[Airflow, Node]:
        """The airflow, and a model coloured by pressure. Each bronchus is a name or a point."""

        def local(place: Place) -> Place:
            return place if isinstance(place, str) else localPoint(place, volumeNode)

        pairs = opened.items() if isinstance(opened, Mapping) else opened
        with coreErrors():
            tree = editedTree(volumeNode)
            airflow = tree.airflow(
                flowLPerS,
                opened=[(local(place), diameterMm) for place, diameterMm in pairs],
                shut=shut if isinstance(shut, str) else list(map(local, shut)),
            )
        lobes = [{"lobe": lobe, **row} for lobe, row in airflow.by_lobe.items()]
        tables = {"airflow by branch": airflow.branches, "airflow by lobe": lobes}
        colours = airflow_colours(airflow, top_of_scale_pa(airflow))
        return airflow, addColouredTree(volumeNode, "airflow", tree._outcome, colours, tables)

    def compareScans(
        self, firstVolumeNode: Node, secondVolumeNode: Node, *, expiration: bool = False
    ) -> tuple[Comparison, Node]:
        """What changed between two scans of one patient, and the second tree coloured by that."""
        if firstVolumeNode is None or firstVolumeNode == secondVolumeNode:
            raise ExtractionError(_("Choose another scan of this patient, which has a tree too."))
        with coreErrors():
            first, second = map(editedTree, (firstVolumeNode, secondVolumeNode))
            comparison = compare(first, second, expiration=expiration)
        tables = {"changes by branch": comparison.pairs, "changes of figures": comparison.figures}
        if comparison.expiration:
            tables["expiration"] = tuple(expiration_rows(comparison.expiration))
        colours = change_colours(comparison._changes, 1)
        return comparison, addColouredTree(
            secondVolumeNode, "changes", second._outcome, colours, tables, firstVolumeNode
        )
