"""Locks on open files. Closing a file unlocks it, also when its process is killed.

Off Windows, portalocker calls `flock` too, but its checks add a twentieth to the time of recording CartPole.
"""

import sys
from typing import BinaryIO

if sys.platform == "win32":
    from portalocker import LOCK_EX, LOCK_NB, LOCK_SH, lock, unlock
    from portalocker import AlreadyLocked as _Taken
else:
    from fcntl import LOCK_EX, LOCK_NB, LOCK_SH, LOCK_UN
    from fcntl import flock as lock

    _Taken = BlockingIOError

    def unlock(file: BinaryIO) -> None:
        lock(file, LOCK_UN)


def try_lock(file: BinaryIO) -> bool:
    """Take the exclusive lock, unless someone else holds it."""
    try:
        lock(file, LOCK_EX | LOCK_NB)
    except _Taken:
        return False
    return True


__all__ = ["LOCK_EX", "LOCK_SH", "lock", "try_lock", "unlock"]
