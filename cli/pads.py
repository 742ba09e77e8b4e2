"""`paraph pads`: the pads that are plugged in."""

import errno
import json
import os
import sys

from paraph.cli.options import JsonOption


def command(as_json: JsonOption = False) -> None:
    """List the pads and serial adapters that are plugged in. Opens none of them."""
    from paraph.drivers.catalogue.discovery import Candidate, recognise
    from paraph.drivers.catalogue.profiles import Transport
    from paraph.drivers.catalogue.udev import list_nodes
    from paraph.drivers.connect import explain

    nodes = list_nodes()
    found = recognise(nodes)
    taken = {candidate.node.device for candidate in found}
    ports = [node for node in nodes if node.transport is Transport.SERIAL]
    found += [Candidate(port, "") for port in ports if port.device not in taken]
    for candidate in found:
        node, problem = candidate.node, candidate.problem
        if problem is None and not os.access(node.path, os.R_OK | os.W_OK):
            problem = explain(PermissionError(errno.EACCES, "denied"), node.path)
        row = {
            "model": candidate.model or None,
            "name": node.name,
            "usb_id": node.usb_id,
            "serial": node.serial,
            "path": node.path,
            "reason": problem.code if problem else None,
            "message": problem.message if problem else None,
        }
        if as_json:
            print(json.dumps(row))
            continue
        serial = f", serial {node.serial!r}" if node.serial else ""
        print(f"{candidate.model or '-':15} {node.path:21} {node.usb_id}  {node.name!r}{serial}")
        if problem or not candidate.model:
            print(f"  {problem or 'a serial port; if a pad is on it, set its model in [pad]'}")
    if not found:
        print("paraph: no pad is plugged in; `paraph simulate` can stand in", file=sys.stderr)
