"""Joining a Ray cluster that is already running. This package never starts one."""

import logging
import socket
from typing import Any
from urllib.parse import urlsplit

from gym_demogrid.errors import DemoGridError, require

CONNECT_SECONDS = 5


def connect(address: str) -> Any:
    """Returns the `ray` module, connected. Inside a Ray task it already is."""
    ray = require("ray", "ray")
    if ray.is_initialized():
        return ray
    if address != "auto":
        _check_reachable(address)
    try:
        ray.init(address, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise DemoGridError(f"cannot join the Ray cluster at {address}: {error}") from None
    return ray


def _check_reachable(address: str) -> None:
    """Ray itself would retry for minutes, or take "local" as an order to start a cluster."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError('expected HOST:PORT, ray://HOST:PORT or "auto"')
        socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise DemoGridError(f"no Ray cluster answers at {address!r}: {error}") from None
