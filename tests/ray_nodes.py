"""Two Ray nodes of our own that speak to nothing but loopback. Run as a script, it holds them until stdin closes."""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path


def private_settings(home):
    # Even with usage reporting off, Ray asks the cloud metadata addresses who hosts it, unless this file says.
    Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {
        "HOME": str(home),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),  # Spares compiling again.
        "RAY_TMPDIR": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this makes loopback the node's address.
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_memory_monitor_refresh_ms": "0",
    }


@contextmanager
def two_nodes():
    """Yields the address, and the environment that a process needs to join."""
    with tempfile.TemporaryDirectory(
        prefix="ray", dir="/tmp", ignore_cleanup_errors=True
    ) as home:  # Short, for its sockets.
        settings = private_settings(home)
        env = {**os.environ, **settings, "PYTHONPATH": ""}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, __file__], cwd=home, env=env, **pipes) as nodes:
            address = next(line.split()[1] for line in nodes.stdout if line.startswith("address "))
            yield address, settings


if __name__ == "__main__":
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    # With the dashboard off, its process still starts, and is what probes the cloud and makes DNS queries.
    assert callable(Node.start_api_server)
    Node.start_api_server = lambda *arguments, **options: None
    cluster = Cluster()
    try:
        for _ in range(2):
            cluster.add_node(
                num_cpus=1,
                num_gpus=0,
                resources={"TPU": 0},  # Where it finds one, Ray asks the metadata address about it.
                node_ip_address="127.0.0.1",
                include_dashboard=False,
                object_store_memory=100 * 2**20,
            )
        print("address", cluster.address, flush=True)
        sys.stdin.read()
    finally:
        cluster.shutdown()
