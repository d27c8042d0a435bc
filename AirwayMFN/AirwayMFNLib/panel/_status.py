"""What the panel tells the user."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import slicer

from AirwayMFNLib._errors import ExtractionError

_SHOWN_MILLISECONDS = 15_000
# It reads on Slicer's light style and on its dark one.
_ERROR_STYLE = "color: #e5484d"


class Status:
    """Its height is fixed, so that no message moves a button."""

    def __init__(self, area: Any, label: Any) -> None:
        self._area, self._label, self._hint = area, label, ""

    def makeRoomFor(self, lines: int) -> None:
        self._area.setFixedHeight(lines * self._label.fontMetrics().lineSpacing() + 2)

    def show(self, *sentences: str, isError: bool = False) -> None:
        self._label.text = text = " ".join(sentences)
        if self._label.styleSheet != (style := _ERROR_STYLE if isError else ""):
            self._label.styleSheet = style
        # The options can push it out of sight.
        if slicer.app.layoutManager() and (not text or self._label.visibleRegion().isEmpty()):
            slicer.util.mainWindow().statusBar().showMessage(text, _SHOWN_MILLISECONDS)

    def hint(self, text: str) -> None:
        """Unless something else is being said."""
        if self._label.text in ("", self._hint):
            self._label.text = self._hint = text

    def clear(self) -> None:
        self.show()

    @contextmanager
    def reportingErrors(self) -> Iterator[None]:
        try:
            yield
        except ExtractionError as error:
            self.show(str(error)[:1].upper() + str(error)[1:], isError=True)

    @contextmanager
    def busyWith(self, step: str) -> Iterator[None]:
        """Names the step under a busy cursor, and reports its errors."""
        self.show(text := f"{step}…")
        # Not by processing events, which could start a second step within this one.
        self._label.repaint()
        try:
            with self.reportingErrors(), slicer.util.WaitCursor():
                yield
        finally:
            if self._label.text == text:
                self.clear()
