"""Who gets a click in a view: the tool in hand, or else whoever chooses a branch."""

from collections.abc import Callable, Sequence
from typing import Any

from AirwayMFNLib.panel._status import Status
from AirwayMFNLib.panel.views._clicks import ViewClicks

OnClick = Callable[[Sequence[float]], object]


class Pointer:
    """As in Segment Editor, a tool's button stays down until the tool is put away."""

    def __init__(self, stopButton: Any, status: Status, withoutTool: OnClick) -> None:
        self._stopButton, self._status, self._withoutTool = stopButton, status, withoutTool
        self._tool: tuple[Any, OnClick, Callable[[], object]] | None = None
        self.clicks = ViewClicks(self.click)
        stopButton.visible = False
        stopButton.connect("clicked()", self.disarm)

    def offer(
        self,
        button: Any,
        hint: str,
        onClick: OnClick,
        onPutAway: Callable[[], object] = lambda: None,
    ) -> None:
        def pressed() -> None:
            isTaken = button.checked
            self.disarm()
            if isTaken:
                self._tool = button, onClick, onPutAway
                self._stopButton.visible = True
                self.clicks.showCrosshair(True)
                self._status.show(hint)

        button.connect("clicked()", pressed)

    def disarm(self) -> None:
        if self._tool:
            (button, _onClick, onPutAway), self._tool = self._tool, None
            button.checked = self._stopButton.visible = False
            self.clicks.showCrosshair(False)
            self._status.clear()
            onPutAway()

    def click(self, point: Sequence[float]) -> None:
        """In world RAS."""
        (self._tool[1] if self._tool else self._withoutTool)(point)
