"""Parses a HID report descriptor (HID 1.11, section 6.2.2) into the fields that it declares."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

from paraph.drivers.protocols.layout import Field

MAX_DESCRIPTOR_BYTES = 4096  # the kernel's own limit
MAX_REPORT_BITS = 8 * 16384
MAX_USAGES = 256  # per main item; a pen has only a few
LONG_ITEM = 0xFE


class Tag(IntEnum):
    INPUT = 0x80
    COLLECTION = 0xA0
    FEATURE = 0xB0
    END_COLLECTION = 0xC0
    USAGE_PAGE = 0x04
    LOGICAL_MIN = 0x14
    LOGICAL_MAX = 0x24
    PHYSICAL_MIN = 0x34
    PHYSICAL_MAX = 0x44
    UNIT_EXPONENT = 0x54
    UNIT = 0x64
    REPORT_SIZE = 0x74
    REPORT_ID = 0x84
    REPORT_COUNT = 0x94
    PUSH = 0xA4
    POP = 0xB4
    USAGE = 0x08
    USAGE_MIN = 0x18
    USAGE_MAX = 0x28


@dataclass(frozen=True)
class HidField:
    """One variable of an input or feature report. A usage holds its page in the upper 16 bits."""

    kind: Tag
    report_id: int
    usage: int
    collections: tuple[int, ...]  # their usages, outermost first
    field: Field
    relative: bool
    logical: tuple[int, int]
    physical: tuple[int, int]
    unit: int
    exponent: int
    report_bytes: int = 0


def parse_descriptor(descriptor: bytes) -> list[HidField]:
    """List the declared fields. A damaged descriptor gives fewer fields, and never raises."""
    parser = _Parser()
    for tag, data in _items(descriptor[:MAX_DESCRIPTOR_BYTES]):
        parser.take(tag, data)
    return [
        replace(one, report_bytes=(parser.end_bit(one.kind, one.report_id) + 7) // 8)
        for one in parser.declared
    ]


def _items(descriptor: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(descriptor):
        prefix = descriptor[at]
        if prefix == LONG_ITEM:
            at += 3 + int.from_bytes(descriptor[at + 1 : at + 2])
            continue
        size = (0, 1, 2, 4)[prefix & 3]
        yield prefix & 0xFC, descriptor[at + 1 : at + 1 + size]
        at += 1 + size


def _integer(data: bytes, signed: bool = False) -> int:
    return int.from_bytes(data, "little", signed=signed)


class _Parser:
    def __init__(self) -> None:
        self.declared: list[HidField] = []
        self._globals: dict[int, bytes] = {}
        self._pushed: list[dict[int, bytes]] = []
        self._usages: list[int] = []
        self._pageless = 0  # how many of the last usages named no page of their own
        self._usage_min = 0
        self._collections: list[int] = []
        self._bits: Counter[tuple[int, int]] = Counter()

    def take(self, tag: int, data: bytes) -> None:
        if tag == Tag.PUSH:
            self._pushed.append(dict(self._globals))
        elif tag == Tag.POP:
            self._globals = self._pushed.pop() if self._pushed else self._globals
        elif tag & 0x0C == 0x04:
            self._globals[tag] = data
        elif tag & 0x0C == 0x08:
            self._take_local(tag, data)
        else:
            self._apply_late_page()
            self._take_main(tag, _integer(data))
            self._usages, self._pageless = [], 0

    def end_bit(self, kind: int, report_id: int) -> int:
        return self._bits[kind, report_id] + (8 if report_id else 0)

    def _take_local(self, tag: int, data: bytes) -> None:
        usage = _integer(data)
        if len(data) < 4:
            usage |= (self._global(Tag.USAGE_PAGE) & 0xFFFF) << 16
        if tag == Tag.USAGE:
            self._usages.append(usage)
            self._pageless = self._pageless + 1 if len(data) < 4 else 0
        elif tag == Tag.USAGE_MIN:
            self._usage_min = usage
        elif tag == Tag.USAGE_MAX:
            self._usages += range(self._usage_min, usage + 1)[:MAX_USAGES]
            self._pageless = 0

    def _apply_late_page(self) -> None:
        """Apply a usage page to the usages before it if none has used it yet, as Linux does."""
        page = self._global(Tag.USAGE_PAGE) & 0xFFFF
        for index in range(-1, -1 - self._pageless, -1):
            if self._usages[index] >> 16 == page:
                break
            self._usages[index] = page << 16 | self._usages[index] & 0xFFFF

    def _take_main(self, tag: int, flags: int) -> None:
        if tag == Tag.COLLECTION:
            self._collections.append(self._usages[0] if self._usages else 0)
        elif tag == Tag.END_COLLECTION:
            del self._collections[-1:]
        elif tag in (Tag.INPUT, Tag.FEATURE):
            report_id = self._global(Tag.REPORT_ID) & 0xFF
            size, count = self._global(Tag.REPORT_SIZE), self._global(Tag.REPORT_COUNT)
            first_bit = self.end_bit(tag, report_id)
            self._bits[tag, report_id] += size * count
            variable = flags & 3 == 2
            if variable and 0 < size <= 32 and self.end_bit(tag, report_id) <= MAX_REPORT_BITS:
                # Fields beyond the last usage only repeat it, so they are skipped.
                for index, usage in enumerate(self._usages[: min(count, MAX_USAGES)]):
                    self._declare(Tag(tag), report_id, usage, first_bit + index * size, flags)

    def _declare(self, kind: Tag, report_id: int, usage: int, bit: int, flags: int) -> None:
        logical = self._range(Tag.LOGICAL_MIN, Tag.LOGICAL_MAX)
        field = Field(bit // 8, self._global(Tag.REPORT_SIZE), bit % 8, signed=logical[0] < 0)
        self.declared.append(
            HidField(
                kind,
                report_id,
                usage,
                tuple(self._collections[:8]),
                field,
                relative=bool(flags & 4),
                logical=logical,
                physical=self._range(Tag.PHYSICAL_MIN, Tag.PHYSICAL_MAX),
                unit=self._global(Tag.UNIT),
                # The exponent is a signed nibble. Pads that send a signed byte work too.
                exponent=((self._global(Tag.UNIT_EXPONENT) & 0xF) ^ 8) - 8,
            )
        )

    def _global(self, tag: Tag) -> int:
        return _integer(self._globals.get(tag, b""))

    def _range(self, low_tag: Tag, high_tag: Tag) -> tuple[int, int]:
        low = _integer(self._globals.get(low_tag, b""), signed=True)
        return low, _integer(self._globals.get(high_tag, b""), signed=low < 0)
