"""The USB products that are known by their id, as data.

Wacom's sizes are those in Linux's drivers/hid/wacom_wac.c. A standard HID pen needs no row.
"""

from dataclasses import dataclass

from paraph.drivers.protocols.reports import Scale


@dataclass(frozen=True)
class Product:
    name: str
    model: str = ""
    scale: Scale | None = None
    size_mm: tuple[float, float] | None = None  # used if the descriptor gives no credible size
    serial_mode: bool = False
    unsupported: str = ""  # why the product cannot be used, and what to use instead


def _intuos(name: str, max_x: int, max_y: int, per_mm: int = 200, levels: int = 1024) -> Product:
    return Product(f"Wacom {name}", "wacom-intuos", Scale(max_x, max_y, per_mm, per_mm, levels - 1))


def _fixed(name: str, model: str, max_x: int, max_y: int, levels: int = 1024) -> Product:
    return Product(f"Wacom {name}", model, Scale(max_x, max_y, 100, 100, levels - 1))


_BAMBOO_SMALL = _fixed("Bamboo", "wacom-bamboo", 14720, 9200)
_BAMBOO_MEDIUM = _fixed("Bamboo 6x8", "wacom-bamboo", 21648, 13700)
_CLOSED = "its protocol is not published; use a pad listed in docs/pads.md"
_TOPAZ_HSB = Product("Topaz HSB", "topaz-hsb")

PRODUCTS = {
    "056a:00a1": Product("Wacom STU-500", "wacom-stu"),
    "056a:00a2": Product("Wacom STU-300", "wacom-stu"),
    "056a:00a3": Product("Wacom STU-520", "wacom-stu"),
    "056a:00a4": Product("Wacom STU-430", "wacom-stu"),
    "056a:00a5": Product("Wacom STU-530", "wacom-stu"),
    "056a:00a6": Product("Wacom STU-430V", "wacom-stu", serial_mode=True),
    "056a:00a7": Product("Wacom STU-530V", "wacom-stu", serial_mode=True),
    "056a:00a8": Product("Wacom STU-540", "wacom-stu"),
    "056a:00a9": Product("Wacom STU-541", unsupported="it speaks only TLS; use an STU-540"),
    **{f"06a8:00{low}": _TOPAZ_HSB for low in ("43", "47", "57")},
    "06a8:0042": Product("early Topaz HSB", unsupported="its reports are not known; use a BSB"),
    "04df:0012": Product("ePadLink ePad", "epad"),
    "2133:0001": Product("signotec Sigma", unsupported=_CLOSED),
    "2133:0018": Product("signotec Delta", "signotec-delta"),
    "0543:e621": Product("ViewSonic PD1011", "signotec-delta"),
    "056a:00fb": Product("Wacom DTU-1031", "wacom-dtu-1031"),
    "056a:0336": _fixed("DTU-1141", "wacom-dtu-1031", 23672, 13403),
    "056a:00ce": Product("Wacom DTU-2231", "wacom-dtu-2231"),
    "056a:00f0": _fixed("DTU-1631", "wacom-dtu-2231", 34623, 19553, 512),
    **{f"056a:00{low}": _BAMBOO_SMALL for low in ("d1", "d2", "d4", "d6", "d7", "da", "dd", "de")},
    **{f"056a:00{low}": _BAMBOO_MEDIUM for low in ("d3", "d5", "d8", "db", "df")},
    "056a:0065": Product("Wacom Bamboo MTE-450", unsupported="only the model evdev can read it"),
    "056a:0300": _fixed("Bamboo One S", "wacom-bamboo", 14720, 9225),
    "056a:0301": _fixed("Bamboo One M", "wacom-bamboo", 21648, 13530),
    "056a:0302": _fixed("Intuos touch S (2013)", "wacom-bamboo", 15200, 9500),
    "056a:030e": _fixed("Intuos S (2013)", "wacom-bamboo", 15200, 9500),
    "056a:0303": _fixed("Intuos touch M (2013)", "wacom-bamboo", 21600, 13500),
    "056a:0323": _fixed("Intuos M (2013)", "wacom-bamboo", 21600, 13500),
    "056a:037a": _fixed("CTL-472", "wacom-bamboo", 15200, 9500, 2048),
    "056a:037b": _fixed("CTL-672", "wacom-bamboo", 21600, 13500, 2048),
    "056a:0020": _intuos("Intuos 4x5", 12700, 10600, 100),
    "056a:0021": _intuos("Intuos 6x8", 20320, 16240, 100),
    "056a:0022": _intuos("Intuos 9x12", 30480, 24060, 100),
    "056a:0023": _intuos("Intuos 12x12", 30480, 31680, 100),
    "056a:0024": _intuos("Intuos 12x18", 45720, 31680, 100),
    "056a:0041": _intuos("Intuos2 4x5", 12700, 10600, 100),
    "056a:0042": _intuos("Intuos2 6x8", 20320, 16240, 100),
    "056a:0043": _intuos("Intuos2 9x12", 30480, 24060, 100),
    "056a:0044": _intuos("Intuos2 12x12", 30480, 31680, 100),
    "056a:0045": _intuos("Intuos2 12x18", 45720, 31680, 100),
    "056a:0047": _intuos("Intuos2 6x8", 20320, 16240, 100),
    "056a:00b0": _intuos("Intuos3 4x5", 25400, 20320),
    "056a:00b1": _intuos("Intuos3 6x8", 40640, 30480),
    "056a:00b2": _intuos("Intuos3 9x12", 60960, 45720),
    "056a:00b3": _intuos("Intuos3 12x12", 60960, 60960),
    "056a:00b4": _intuos("Intuos3 12x19", 97536, 60960),
    "056a:00b5": _intuos("Intuos3 6x11", 54204, 31750),
    "056a:00b7": _intuos("Intuos3 4x6", 31496, 19685),
    "056a:00b8": _intuos("Intuos4 4x6", 31496, 19685, levels=2048),
    "056a:00b9": _intuos("Intuos4 6x9", 44704, 27940, levels=2048),
    "056a:00ba": _intuos("Intuos4 8x13", 65024, 40640, levels=2048),
    "056a:00bb": _intuos("Intuos4 12x19", 97536, 60960, levels=2048),
    "056a:00bc": _intuos("Intuos4 WL", 40640, 25400, levels=2048),
    "056a:0026": _intuos("Intuos5 touch S", 31496, 19685, levels=2048),
    "056a:0027": _intuos("Intuos5 touch M", 44704, 27940, levels=2048),
    "056a:0028": _intuos("Intuos5 touch L", 65024, 40640, levels=2048),
    "056a:0029": _intuos("Intuos5 S", 31496, 19685, levels=2048),
    "056a:002a": _intuos("Intuos5 M", 44704, 27940, levels=2048),
    "056a:0314": _intuos("Intuos Pro S (2013)", 31496, 19685, levels=2048),
    "056a:0315": _intuos("Intuos Pro M (2013)", 44704, 27940, levels=2048),
    "056a:0317": _intuos("Intuos Pro L (2013)", 65024, 40640, levels=2048),
    "056a:003f": _intuos("Cintiq 21UX", 87200, 65600),
    "056a:00c5": _intuos("Cintiq 20WSX", 86680, 54180),
    "056a:00c6": _intuos("Cintiq 12WX", 53020, 33440),
    "056a:00cc": _intuos("Cintiq 21UX2", 87200, 65600, levels=2048),
    "056a:0304": _intuos("Cintiq 13HD", 59552, 33848),
    "056a:0333": _intuos("Cintiq 13HD touch", 59552, 33848, levels=2048),
    "056a:00fa": _intuos("Cintiq 22HD", 95840, 54260, levels=2048),
    "056a:005b": _intuos("Cintiq 22HD touch", 95840, 54260, levels=2048),
    "056a:00f4": _intuos("Cintiq 24HD", 104480, 65600, levels=2048),
    "056a:00f8": _intuos("Cintiq 24HD touch", 104480, 65600, levels=2048),
    "056a:0057": _intuos("DTK-2241", 96040, 54460, levels=2048),
    "056a:0059": _intuos("DTH-2242", 96040, 54460, levels=2048),
    "2179:0053": Product("UGTizer GP0610", "hid-pen", size_mm=(254.0, 152.4)),
    "256c:006d": Product("Huion tablet", "hid-pen", size_mm=(254.0, 158.75)),
    "0458:501a": Product("Genius MousePen i608X", "hid-pen", size_mm=(203.2, 152.4)),
    "172f:0032": Product("Waltop Slim Tablet 5.8", "hid-pen", size_mm=(127.0, 76.2)),
    "2feb:0001": Product("VEIKK S640", "hid-pen", size_mm=(152.4, 101.6)),
    "2feb:0002": Product("VEIKK A30", "hid-pen", size_mm=(254.0, 152.4)),
}

_CLOSED_MAKERS = {"18fb": "Scriptel", "22c9": "StepOver", "2689": "StepOver"}
TOPAZ_BSB = Product("Topaz BSB", "topaz")


def product_of(usb_id: str, usb_serial: str = "") -> Product | None:
    # A BSB has FTDI's generic id, which half of all serial adapters share.
    if usb_id == "0403:6001" and usb_serial.startswith("TOPAZBSB"):
        return TOPAZ_BSB
    if maker := _CLOSED_MAKERS.get(usb_id[:4]):
        return Product(f"{maker} pad", unsupported=_CLOSED)
    return PRODUCTS.get(usb_id)
