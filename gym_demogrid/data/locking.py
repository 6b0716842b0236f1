"""The lock on a demonstration file.

Off Windows, portalocker calls `flock` too, but its checks add a twentieth to the time of recording CartPole.
"""

import sys
from typing import BinaryIO

if sys.platform == "win32":
    from portalocker import LOCK_EX, LOCK_SH, lock, unlock
else:
    from fcntl import LOCK_EX, LOCK_SH, LOCK_UN
    from fcntl import flock as lock

    def unlock(file: BinaryIO) -> None:
        lock(file, LOCK_UN)


__all__ = ["LOCK_EX", "LOCK_SH", "lock", "unlock"]
