"""The panel's widgets: a form for its frame, one for its options and one for each tab."""

import functools
import html
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import qt
import slicer

_RESOURCES = Path(__file__).parents[2] / "Resources"
_TABS = ("Review", "Measure", "Lungs", "Route", "Airflow", "Compare", "Export")
_ICONS = {
    "centerlinesButton": "Centerlines",
    "resetViewsButton": "ResetViews",
    "nextPlaceButton": "NextPlace",
    "acceptButton": "Accept",
    "rejectButton": "Reject",
    "notAirwayButton": "Remove",
    "airwayHereButton": "Add",
    "drawButton": "Draw",
    "reconnectButton": "Reconnect",
    "paintButton": "Paint",
    "undoButton": "Undo",
    "redoButton": "Redo",
    "routeButton": "Target",
    "flyButton": "Fly",
}
_SWATCH_PIXELS = 10
# Seven tabs in the usual font would not fit a laptop's panel.
_TAB_FONT_SHARE = 0.88


def loadForm() -> tuple[Any, Any]:
    """The whole, and its widgets by name."""
    form = _load("AirwayMFN")
    frame = slicer.util.childWidgetVariables(form)
    frame.optionsSection.layout().addWidget(_load("Options"))
    font = frame.tabs.tabBar().font
    font.setPointSizeF(_TAB_FONT_SHARE * font.pointSizeF())
    frame.tabs.tabBar().font = font
    for number, name in enumerate(_TABS):
        frame.tabs.widget(number).layout().addWidget(_load(name))
    # Or the panel would widen, and the views shrink, when the tabs appear.
    frame.optionsSection.minimumWidth = frame.tabs.minimumSizeHint.width()
    ui = slicer.util.childWidgetVariables(form)
    for button, name in _ICONS.items():
        getattr(ui, button).setIcon(icon(name))
    return form, ui


@functools.cache
def icon(name: str) -> Any:
    return qt.QIcon(str(_RESOURCES / "Icons" / f"{name}.svg"))


@functools.cache
def swatch(colour: tuple[int, int, int]) -> Any:
    (square := qt.QPixmap(_SWATCH_PIXELS, _SWATCH_PIXELS)).fill(qt.QColor(*colour))
    return qt.QIcon(square)


def fitColumns(table: Any) -> None:
    """The first takes the room that the others leave."""
    header = table.header()
    header.setStretchLastSection(False)
    header.setSectionResizeMode(qt.QHeaderView.ResizeToContents)
    header.setSectionResizeMode(0, qt.QHeaderView.Stretch)


def rowOf(*texts: str) -> Any:
    """A name, and then figures."""
    row = qt.QTreeWidgetItem(list(texts))
    for column in range(1, len(texts)):
        row.setTextAlignment(column, qt.Qt.AlignRight | qt.Qt.AlignVCenter)
    return row


def number(value: float | None, decimals: int) -> str:
    return "" if value is None else f"{value:.{decimals}f}"


def showTopics(page: Any, topics: Iterable[Sequence[str]]) -> None:
    """Each is a heading, which may be empty, and a text."""
    page.setHtml(
        "".join(
            f"<p style='margin: 0 0 4px'><b>{html.escape(heading)}{':' if heading else ''}</b> "
            f"{html.escape(text)}</p>"
            for heading, text in topics
        )
    )


def _load(name: str) -> Any:
    return slicer.util.loadUI(str(_RESOURCES / "UI" / f"{name}.ui"))
