"""pygame's events from the keyboard, the mouse and gamepads, as changes to how far named keys are pressed."""

from importlib import import_module
from types import ModuleType
from typing import Any

from gym_demogrid.benchmarks.cli.play.controls import DEVICE_KEYS

_DEAD_ZONE = 0.15  # A stick at rest is never quite at 0.
_FULL_TILT = 32767
# In the order of SDL's standard layout. A trigger has no negative side.
_AXES = [
    *(
        (f"{stick}-{low}", f"{stick}-{high}")
        for stick in ("stick", "stick2")
        for low, high in (("left", "right"), ("up", "down"))
    ),
    (None, "trigger-left"),
    (None, "trigger-right"),
]
_BUTTONS = {
    **dict(enumerate(("pad-a", "pad-b", "pad-x", "pad-y", "pad-back"))),
    6: "pad-start",
    **dict(enumerate(("shoulder-left", "shoulder-right", "pad-up", "pad-down", "pad-left", "pad-right"), 9)),
}
_CLICKS = {1: "click", 3: "right-click"}


def _sides(low: str | None, high: str, tilt: float) -> dict[str, float]:
    return {key: min(max(side * tilt, 0.0), 1.0) for key, side in ((low, -1), (high, 1)) if key}


class Devices:
    def __init__(self, pygame: ModuleType) -> None:
        self._pygame, self._controller = pygame, import_module("pygame._sdl2.controller")
        pygame.joystick.init()
        self._controller.init()
        self._open: dict[int, Any] = {}  # By instance id. One that is not kept sends no events.
        self._plain: set[int] = set()  # Those whose layout SDL does not know, such as a wheel.
        self._dragging = False
        self.picture = pygame.Rect(0, 0, 1, 1)  # The mouse is a stick whose centre is this one's.

    def close(self) -> None:
        self._open.clear()
        self._controller.quit()
        self._pygame.joystick.quit()

    def _key_name(self, code: int) -> str:
        return self._pygame.key.name(code).replace("return", "enter")

    def key_names(self) -> set[str]:
        codes = [code for name, code in vars(self._pygame).items() if name.startswith("K_")]
        return {*map(self._key_name, codes), *DEVICE_KEYS}

    def changes(self, event: Any) -> dict[str, float]:
        pygame = self._pygame
        if event.type in (pygame.KEYDOWN, pygame.KEYUP):
            return {self._key_name(event.key): float(event.type == pygame.KEYDOWN)}
        if event.type in (pygame.MOUSEBUTTONDOWN, pygame.MOUSEBUTTONUP, pygame.MOUSEMOTION):
            return self._of_mouse(event)
        return self._of_gamepad(event)

    def _of_mouse(self, event: Any) -> dict[str, float]:
        changes = {}
        if event.type != self._pygame.MOUSEMOTION and event.button in _CLICKS:
            changes[_CLICKS[event.button]] = float(event.type == self._pygame.MOUSEBUTTONDOWN)
        self._dragging = bool(changes.get("click", self._dragging))
        across, down = (
            2 * (at - centre) / size * self._dragging
            for at, centre, size in zip(event.pos, self.picture.center, self.picture.size, strict=True)
        )
        return changes | _sides("mouse-left", "mouse-right", across) | _sides("mouse-up", "mouse-down", down)

    def _of_gamepad(self, event: Any) -> dict[str, float]:
        pygame = self._pygame
        if event.type == pygame.JOYDEVICEADDED:
            self._plug_in(event.device_index)
        elif event.type == pygame.JOYDEVICEREMOVED:
            self._open.pop(event.instance_id, None)  # SDL has let go of its sticks and buttons.
        elif event.type == pygame.CONTROLLERAXISMOTION and event.axis < len(_AXES):
            return self._tilted(event.axis, event.value / _FULL_TILT)
        elif event.type in (pygame.CONTROLLERBUTTONDOWN, pygame.CONTROLLERBUTTONUP) and event.button in _BUTTONS:
            return {_BUTTONS[event.button]: float(event.type == pygame.CONTROLLERBUTTONDOWN)}
        elif event.dict.get("instance_id") in self._plain:  # Its other axes may be pedals, which rest at one end.
            if event.type == pygame.JOYAXISMOTION and event.axis < 2:
                return self._tilted(event.axis, event.value)
            if event.type in (pygame.JOYBUTTONDOWN, pygame.JOYBUTTONUP) and event.button < 4:
                return {_BUTTONS[event.button]: float(event.type == pygame.JOYBUTTONDOWN)}
        return {}

    def _plug_in(self, index: int) -> None:
        try:
            device = self._pygame.joystick.Joystick(index)
            identity = device.get_instance_id()
            if self._controller.is_controller(index):
                self._open[identity] = device, self._controller.Controller(index)
            else:
                self._open[identity] = device
                self._plain.add(identity)
        except self._pygame.error:  # It has gone again, or is not ours to open.
            return

    @staticmethod
    def _tilted(axis: int, tilt: float) -> dict[str, float]:
        beyond = max(abs(tilt) - _DEAD_ZONE, 0) / (1 - _DEAD_ZONE)
        return _sides(*_AXES[axis], beyond if tilt > 0 else -beyond)
