"""Tells systemd that the daemon is ready, alive or stopping."""

import os

from paraph.errors import ParaphError

try:
    from systemd import daemon
except ImportError:
    daemon = None


def notify(message: str) -> None:
    """Outside a `Type=notify` unit this does nothing."""
    if daemon:
        daemon.notify(message)
    elif "NOTIFY_SOCKET" in os.environ:
        remedy = "pip install 'paraph[systemd]'"
        raise ParaphError("missing_extra", f"Type=notify needs systemd-python: {remedy}")
