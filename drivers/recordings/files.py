"""Recordings of a pad's raw traffic: paraph's own, and those of the usual Linux tools.

Our format is JSON Lines: a header with the version and the pad's description, then
`[seconds, hex]` for each report or run of serial bytes.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from paraph.drivers.catalogue.products import product_of
from paraph.drivers.catalogue.profiles import PROFILES, Transport
from paraph.drivers.pad import decoder_for
from paraph.drivers.protocols import input_events
from paraph.drivers.protocols.hid_pen import find_pens
from paraph.drivers.protocols.reports import PadDescription, PenReport
from paraph.drivers.status import PadError
from paraph.drivers.transports import Chunk
from paraph.errors import InputError
from paraph.files import naming, read_bounded

VERSION = 1
MAX_RECORDING_BYTES = 64 * 2**20
MAX_CHUNKS = 500_000  # forty minutes of a moving pen

_DUMP_BLOCK = re.compile(
    r"^(?:\d+:\d+:)?(\d+):(STREAM|DESCRIPTOR) +([\d.]+)\s*\n((?: .*\n?)+)", re.MULTILINE
)
_HID_REPORT_LINE = re.compile(rb"^R: *\d", re.MULTILINE)
_EVEMU_AXIS_LINE = re.compile(rb"^A: [0-9a-f]{2} ", re.MULTILINE)
_DUMP_HEADER_LINE = re.compile(rb"^[\d:]+:STREAM ", re.MULTILINE)


class _Version(msgspec.Struct):
    paraph_recording: int


class _RecordingHeader(_Version):
    pad: PadDescription


@dataclass(frozen=True)
class Recording:
    description: PadDescription
    chunks: list[Chunk]

    def reports(self) -> Iterator[tuple[PenReport, float]]:
        """Yield each pen report with its arrival time."""
        decoder = decoder_for(self.description)
        for chunk in self.chunks:
            for report in decoder.feed(chunk.data):
                yield report, chunk.arrival_mono

    def why_no_reports(self) -> str:
        """Name the likely cause. A device with an unknown id is only assumed to be a HID pen."""
        pad = self.description
        if pad.model == "hid-pen" and pad.descriptor and not find_pens(pad.descriptor):
            device = f"{pad.name} ({pad.usb_id})" if pad.usb_id else "device"
            return (
                f"the {device} is unsupported on this interface, which declares no standard pen; "
                "try the model evdev, or name another with --pad"
            )
        return "the pad may be in another mode, or need --pad"


def header_line(description: PadDescription) -> bytes:
    return msgspec.json.encode(_RecordingHeader(VERSION, description)) + b"\n"


def chunk_line(elapsed_s: float, data: bytes) -> bytes:
    return msgspec.json.encode([round(elapsed_s, 6), data.hex()]) + b"\n"


def is_recording(data: bytes) -> bool:
    return _is_ours(data) or any(
        line.search(data) for line in (_HID_REPORT_LINE, _EVEMU_AXIS_LINE, _DUMP_HEADER_LINE)
    )


def _is_ours(data: bytes) -> bool:
    return b'"paraph_recording"' in data[:100]


def read_recording(path: Path, model: str | None = None) -> Recording:
    """Read a recording, or raise InputError. If it has several interfaces, use the pen's.

    `model` overrides the model that the file states or implies.
    """
    with naming(path):
        data = read_bounded(path, MAX_RECORDING_BYTES)
        try:
            interfaces = _parse(data, path, model)
            if model is not None:
                interfaces = [
                    Recording(replace(one.description, model=model), one.chunks)
                    for one in interfaces
                ]
            for one in interfaces:
                _check(one)
            if len(interfaces) == 1:
                decoder_for(interfaces[0].description)
                return interfaces[0]
            return max(interfaces, key=lambda one: sum(1 for _ in one.reports()))
        except PadError as error:
            raise InputError("bad_recording", error.message) from error
        except RecursionError:
            raise InputError("bad_recording", "its header is nested too deeply") from None
        except (ValueError, IndexError, ArithmeticError, msgspec.MsgspecError) as error:
            raise InputError("bad_recording", f"the recording is damaged ({error})") from error


def _parse(data: bytes, path: Path, model: str | None) -> list[Recording]:
    text = data.decode("utf-8-sig", "replace")
    if _is_ours(data):
        return [_parse_ours(text)]
    if _HID_REPORT_LINE.search(data):
        return _parse_hid_recorder(text)
    if _EVEMU_AXIS_LINE.search(data):
        return [_parse_evemu(text)]
    if _DUMP_HEADER_LINE.search(data):
        return _parse_usbhid_dump(text, path.with_name("descriptor.txt"), model)
    if model and PROFILES[model].transport is Transport.SERIAL:  # bare bytes from the line
        return [Recording(PadDescription(model, model), [Chunk(0.0, data)])]
    raise InputError(
        "bad_recording",
        "it holds no recording from paraph, hid-recorder, usbhid-dump or evemu; "
        "for bare serial bytes, name the model with --pad",
    )


def _check(recording: Recording) -> None:
    if recording.description.model not in PROFILES:
        raise ValueError(f"unknown pad model {recording.description.model!r}")
    if len(recording.chunks) > MAX_CHUNKS:
        raise InputError("too_large", f"it is over the limit of {MAX_CHUNKS} reports")
    if not all(math.isfinite(time) and abs(time) < 1e11 for time, _ in recording.chunks):
        raise ValueError("a time is out of range")


def _parse_ours(text: str) -> Recording:
    header, *lines = [line for line in text.splitlines() if line.strip()]
    version = msgspec.json.decode(header, type=_Version).paraph_recording
    if version > VERSION:
        raise InputError("newer_format", f"recording version {version} needs a newer paraph")
    if lines and not lines[-1].rstrip().endswith("]"):  # the recorder was cut off
        lines.pop()
    rows = msgspec.json.Decoder(tuple[float, str]).decode_lines("\n".join(lines))
    chunks = [Chunk(elapsed_s, bytes.fromhex(data)) for elapsed_s, data in rows]
    return Recording(msgspec.json.decode(header, type=_RecordingHeader).pad, chunks)


def _tagged(text: str) -> Iterator[tuple[str, str]]:
    """Yield the tag and text of each `X: ...` line. All other lines are comments."""
    return ((line[0], line[2:].strip()) for line in text.splitlines() if line[1:2] == ":")


def _usb_id(bus_vendor_product: str) -> str:
    vendor, product = (int(word, 16) for word in bus_vendor_product.split()[1:3])
    return f"{vendor:04x}:{product:04x}"


def _hid_recording(name: str, usb_id: str, descriptor: bytes, chunks: list[Chunk]) -> Recording:
    product = product_of(usb_id)
    if product and product.unsupported:
        raise InputError(
            "bad_recording", f"the {product.name} is not supported: {product.unsupported}"
        )
    model = product.model if product else "hid-pen"
    return Recording(PadDescription(model, name or model, usb_id, descriptor), chunks)


def _parse_hid_recorder(text: str) -> list[Recording]:
    headers: dict[str, dict[str, str]] = defaultdict(dict)
    chunks: dict[str, list[Chunk]] = defaultdict(list)
    interface = "0"
    for tag, rest in _tagged(text):
        if tag == "D":
            interface = rest
        elif tag == "E":
            seconds, _, *data = rest.split(maxsplit=2)
            chunks[interface].append(Chunk(float(seconds), bytes.fromhex("".join(data))))
        elif tag in "RNI":
            headers[interface][tag] = rest
    return [
        _hid_recording(
            header.get("N", ""),
            _usb_id(header["I"]) if "I" in header else "",
            bytes.fromhex(header.get("R", "").partition(" ")[2]),
            chunks[interface],
        )
        for interface, header in headers.items()
    ]


def _dump_blocks(text: str, kind: str) -> Iterable[tuple[int, Chunk]]:
    return (
        (int(block[1]), Chunk(float(block[3]), bytes.fromhex(block[4])))
        for block in _DUMP_BLOCK.finditer(text)
        if block[2] == kind
    )


def _parse_usbhid_dump(text: str, beside: Path, model: str | None) -> list[Recording]:
    """Parse usbhid-dump's output. It has no USB id, and its descriptors may be in `beside`."""
    described = text
    if ":DESCRIPTOR" not in text and beside.exists():
        described = read_bounded(beside, 2**20).decode("utf-8-sig", "replace")
    elif ":DESCRIPTOR" not in text and model in (None, "hid-pen"):
        raise InputError("bad_recording", "it needs --pad, or its descriptor.txt beside it")
    descriptors = {interface: one.data for interface, one in _dump_blocks(described, "DESCRIPTOR")}
    bare = bytes.fromhex(described) if not descriptors and described is not text else b""
    chunks: dict[int, list[Chunk]] = defaultdict(list)
    for interface, chunk in _dump_blocks(text, "STREAM"):
        chunks[interface].append(chunk)
    return [
        _hid_recording("", "", descriptors.get(interface, bare), stream)
        for interface, stream in chunks.items()
    ]


def _parse_evemu(text: str) -> Recording:
    header, axes, chunks = {}, {}, []
    frame = b""
    for tag, rest in _tagged(text):
        words = rest.partition("#")[0].split()
        if tag == "A":
            resolution = int(words[5]) if len(words) > 5 else 0
            axis = input_events.Axis(int(words[1]), int(words[2]), resolution)
            axes[input_events.EV_ABS, int(words[0], 16)] = axis
        elif tag == "E":
            code = int(words[1], 16) & 0xFFFF, int(words[2], 16) & 0xFFFF
            frame += input_events.EVENT.pack(*code, max(min(int(words[3]), 2**31 - 1), -(2**31)))
            if code[0] == input_events.EV_SYN:
                chunks.append(Chunk(float(words[0]), frame))
                frame = b""
        else:
            header[tag] = rest
    usb_id = _usb_id(header["I"]) if "I" in header else ""
    scale = input_events.scale_of(axes)
    return Recording(PadDescription("evdev", header.get("N", "evdev"), usb_id, scale=scale), chunks)
