"""Devices for playing without a person: an X server with its keyboard and mouse, and SDL's virtual gamepad."""

import ctypes
import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from ctypes.util import find_library
from pathlib import Path

from PIL import ImageGrab

HAS_X = bool(shutil.which("Xvfb") and find_library("Xtst"))
SCREEN = 1280, 1024


class Desktop:
    """Events go through the server's XTEST extension, as xdotool's do, so a program cannot tell them from a hand's."""

    def __init__(self, name):
        self.name, self._x, self._test = name, ctypes.CDLL(find_library("X11")), ctypes.CDLL(find_library("Xtst"))
        self.environment = {**os.environ, "DISPLAY": name, "SDL_VIDEODRIVER": "x11"}
        self._x.XOpenDisplay.restype = ctypes.c_void_p
        self._display = ctypes.c_void_p(self._x.XOpenDisplay(name.encode()))
        self.point(SCREEN[0] // 2, SCREEN[1] // 2)  # With no window manager, keys go to the window under the pointer.

    def _send(self, function, *arguments):
        function(self._display, *arguments, ctypes.c_ulong(0))
        self._x.XSync(self._display, False)

    def key(self, name, down):
        code = self._x.XKeysymToKeycode(self._display, ctypes.c_ulong(self._x.XStringToKeysym(name.encode())))
        self._send(self._test.XTestFakeKeyEvent, code & 0xFF, down)

    def tap(self, *names):
        for name in names:
            self.key(name, True)
            self.key(name, False)
            time.sleep(0.005)  # SDL takes a press that follows a release at once for the key's own repeat.

    def point(self, x, y):
        self._send(self._test.XTestFakeMotionEvent, 0, x, y)

    def button(self, down):
        self._send(self._test.XTestFakeButtonEvent, 1, down)

    def picture(self):
        return ImageGrab.grab(xdisplay=self.name)

    def close(self):
        self._x.XCloseDisplay(self._display)


@contextmanager
def desktop():
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "{}x{}x24".format(*SCREEN)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            opened = Desktop(f":{server.stdout.readline().strip()}")
            try:
                yield opened
            finally:
                opened.close()
        finally:
            server.terminate()


class VirtualGamepad:
    """Plugged into this process's SDL, once pygame has started its joysticks. SDL knows no layout for a wheel."""

    def __init__(self, wheel=False):
        loaded = re.findall(r"/\S*pygame\S*/libSDL2-2\S*", Path("/proc/self/maps").read_text())
        self._sdl = ctypes.CDLL(loaded[0] if loaded else find_library("SDL2"))
        self._index = self._sdl.SDL_JoystickAttachVirtual(2 if wheel else 1, 6, 15, 0)
        self._sdl.SDL_JoystickOpen.restype = ctypes.c_void_p
        self._joystick = ctypes.c_void_p(self._sdl.SDL_JoystickOpen(self._index))

    def tilt(self, axis, share):
        """A trigger rests at -1."""
        self._sdl.SDL_JoystickSetVirtualAxis(self._joystick, axis, round(share * 32767))

    def button(self, number, down):
        self._sdl.SDL_JoystickSetVirtualButton(self._joystick, number, down)

    def unplug(self):
        self._sdl.SDL_JoystickDetachVirtual(self._index)
