"""Finds the pad by its USB identity, because device node names change between boots."""

import os
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from paraph.drivers.catalogue.products import product_of
from paraph.drivers.catalogue.profiles import PROFILES, Transport
from paraph.drivers.catalogue.udev import Node, list_nodes, node_at
from paraph.drivers.protocols.hid_descriptor import Tag, parse_descriptor
from paraph.drivers.protocols.hid_pen import find_pens, has_fingers
from paraph.drivers.protocols.layout import Layout
from paraph.drivers.protocols.topaz import TopazDecoder
from paraph.drivers.settings import PadSettings
from paraph.drivers.status import PadError, PadFault
from paraph.drivers.transports.serial_port import is_pseudo_terminal

FTDI = "0403:60"  # the prefix of FTDI's generic ids, which printers and scales use too


@dataclass(frozen=True)
class Candidate:
    node: Node
    model: str  # empty for a pad that no model can read
    problem: PadError | None = None


def find_pad(settings: PadSettings) -> Candidate:
    """Find the pad that the settings describe. Raise PadError, or OSError for a missing path."""
    if settings.path is None:
        return choose(settings, list_nodes())
    path = os.path.realpath(settings.path, strict=True)
    node = Node(Transport.SERIAL, path) if is_pseudo_terminal(path) else node_at(Path(path))
    if node is None:
        raise PadError(
            PadFault.UNSUPPORTED,
            f"{settings.path} is not a serial, hidraw, event or USB node; see `paraph pads`",
        )
    return choose(settings, [node])


def choose(settings: PadSettings, nodes: list[Node]) -> Candidate:
    if settings.path and any(map(_senses_only_fingers, nodes)):
        raise PadError(
            PadFault.UNSUPPORTED,
            f"{settings.path} is a touchscreen or touchpad, which cannot tell a pen from a palm; "
            "choose a pad from `paraph pads`",
        )
    usb_id = settings.usb_id and settings.usb_id.lower()
    nodes = [node for node in nodes if usb_id in (None, node.usb_id)]
    nodes = [node for node in nodes if settings.serial in (None, node.serial)]
    found = recognise(nodes, settings.model)
    if all(one.problem for one in found) and (settings.path or settings.usb_id or settings.serial):
        found = _configured_candidates(nodes, settings) or found
    usable = [candidate for candidate in found if not candidate.problem]
    if len(usable) > 1:
        names = ", ".join(f"{one.node.name} at {one.node.path}" for one in usable)
        raise PadError(
            PadFault.AMBIGUOUS, f"there are several pads ({names}); set usb_id or serial in [pad]"
        )
    if usable:
        return usable[0]
    problems = (candidate.problem for candidate in found or recognise(nodes))
    raise next(filter(None, problems), _not_found_error(settings))


def _senses_only_fingers(node: Node) -> bool:
    return node.is_touch or (has_fingers(node.descriptor) and not find_pens(node.descriptor))


def _not_found_error(settings: PadSettings) -> PadError:
    if settings.path:
        return PadError(
            PadFault.UNSUPPORTED,
            f"{settings.path} is not known to be {settings.model or 'a pad'}; "
            "set the right model in [pad], as `paraph pads` shows it",
        )
    serial = settings.model and PROFILES[settings.model].transport is Transport.SERIAL
    return PadError(
        PadFault.ABSENT,
        f"no {settings.model or 'known'} pad is plugged in; plug one in"
        + (", and name its port by path or serial in [pad]" if serial else ""),
    )


def recognise(nodes: list[Node], model: str | None = None) -> list[Candidate]:
    """Pick the best node of each device that is a pad. With `model`, keep only that model."""
    best: dict[str, Candidate] = {}
    for node in sorted(nodes, key=_preference):
        candidate = _recognise(node)
        if candidate is None or not _is_model(candidate, model):
            continue
        held = best.get(node.device or node.path)
        if held is None or (held.problem and not candidate.problem):
            best[node.device or node.path] = replace(candidate, model=model or candidate.model)
    return list(best.values())


def _preference(node: Node) -> tuple[bool, int, int]:
    product = product_of(node.usb_id)
    layout = PROFILES[product.model].layout if product and product.model else None
    rank = _declares(node.descriptor, layout) if layout else _pen_rank(node.descriptor)
    return node.transport is Transport.EVDEV, -rank, node.interface


def _declares(descriptor: bytes, layout: Layout) -> bool:
    """Check for the pen's report by length too, as a touch interface may use the same id."""
    return any(
        one.kind is Tag.INPUT
        and one.report_id == layout.report_id
        and one.report_bytes in layout.lengths
        for one in parse_descriptor(descriptor)
    )


@lru_cache(maxsize=32)
def _pen_rank(descriptor: bytes) -> int:
    """Return 2 for a pen, 1 for a mouse with pressure (which is often unused), or else 0."""
    return max((2 - pen.poses_as_mouse for pen in find_pens(descriptor).values()), default=0)


def _is_model(candidate: Candidate, model: str | None) -> bool:
    if model and candidate.model == "topaz":  # USB does not tell which Topaz it is
        return PROFILES[model].decoder is TopazDecoder and model != "topaz-hsb"
    return model in (None, candidate.model)


def _recognise(node: Node) -> Candidate | None:
    product = product_of(node.usb_id, node.serial)
    if node.transport is Transport.EVDEV:
        return Candidate(node, "evdev")
    if product and product.unsupported:
        problem = f"the {product.name} is not supported: {product.unsupported}"
        return Candidate(node, "", PadError(PadFault.UNSUPPORTED, problem))
    if product and product.model != "hid-pen":
        node = replace(node, name=product.name)
        wanted = Transport.SERIAL if product.serial_mode else PROFILES[product.model].transport
        if node.transport is wanted:
            return Candidate(node, product.model)
        if node.transport is not Transport.USB:
            return None
        problem = (
            f"the {product.name} is plugged in, but the kernel made no {wanted.name.lower()} "
            "node for it; replug it without a hub, and see `dmesg`"
        )
        return Candidate(node, product.model, PadError(PadFault.NOT_RESPONDING, problem))
    return Candidate(node, "hid-pen") if _pen_rank(node.descriptor) else None


def _configured_candidates(nodes: list[Node], settings: PadSettings) -> list[Candidate]:
    """Accept unrecognised devices that the configuration both selects and gives a model."""
    if settings.model is None or any(one.problem and not one.model for one in recognise(nodes)):
        return []
    profile = PROFILES[settings.model]
    with_ports = {node.device for node in nodes if node.transport is Transport.SERIAL}

    def fits(node: Node) -> bool:
        if node.usb_id.startswith(FTDI) and not (settings.path or settings.serial):
            return False
        if node.transport is Transport.SERIAL:
            speaks_serial = profile.transport is Transport.SERIAL or profile.has_serial_mode
            return speaks_serial or is_pseudo_terminal(node.path)
        could_be_pen = node.interface == 0 and settings.model != "hid-pen"
        return (
            node.transport is profile.transport
            and node.device not in with_ports
            and (could_be_pen or settings.path is not None)
        )

    return [Candidate(node, settings.model) for node in nodes if fits(node)]
