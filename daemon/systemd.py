"""Tells systemd that the daemon is ready, alive or stopping."""

import os

from paraph.errors import ParaphError

try:
    from systemd import daemon
except ImportError:
    daemon = None


class SystemdNotifier:
    """Sends the notifications. Outside a `Type=notify` unit it does nothing."""

    def __init__(self) -> None:
        if "NOTIFY_SOCKET" in os.environ and daemon is None:
            message = "Type=notify needs systemd-python: pip install 'paraph[systemd]'"
            raise ParaphError("missing_extra", message)

    def ready(self) -> None:
        self._notify("READY=1")

    def alive(self, state: str) -> None:
        self._notify(f"WATCHDOG=1\nSTATUS={state}")

    def stopping(self) -> None:
        self._notify("STOPPING=1")

    def _notify(self, message: str) -> None:
        if daemon:
            daemon.notify(message)
