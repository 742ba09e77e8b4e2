"""The driver against simulated STUs, which refuse whatever breaks the documented rules."""

import zlib

import pytest
from PIL import Image

from paraph.drivers.capture.collector import Capture
from paraph.drivers.pad import start_on_serial
from paraph.drivers.protocols.reports import PadDescription
from paraph.drivers.protocols.wacom_stu import Feature, State
from paraph.drivers.screen.drawing import draw_screen
from paraph.drivers.settings import PadSettings
from paraph.drivers.status import PadError
from paraph.simulator.bench import LoopbackConnection, connect
from paraph.simulator.catalogue import as_serial_device
from paraph.simulator.stu import SLIDE_SHOW, STU_MODELS, Result, Stu
from tests.drivers.ink import scribble


def over_usb(stu):
    return connect("wacom-stu", stu)


def over_serial(stu):
    return start_on_serial(LoopbackConnection(as_serial_device(stu)), PadDescription("wacom-stu"))


def show(pad, still_wanted=lambda: True):
    screen = draw_screen(pad.display, PadSettings(), "Total 12,50 €")
    return screen if pad.show(screen, still_wanted) else None


def write_on(stu):
    traffic = stu.traffic(scribble(0.2))
    for chunk in traffic:
        stu.sent(chunk.data)
    return traffic


def is_blank(stu):
    return stu.screen.getextrema() == (255, 255)


def spy_on(stu):
    written, take = [], stu.set_feature
    stu.set_feature = lambda report: written.append(report) or take(report)
    return written


@pytest.mark.parametrize(("number", "counters"), [("300", 0), ("520", 1), ("540", 2)])
def test_every_generation_gives_the_counters_that_it_has(number, counters):
    stu = Stu(number)
    sample = over_usb(stu).decode(write_on(stu))[0]
    assert (sample.ticks is not None) + (sample.sequence is not None) == counters


def test_the_time_count_gives_the_speed_even_if_everything_arrives_at_once():
    stu, capture = Stu(), Capture(0.0)
    stu.rate_hz = 150  # The serial mode offers this rate too.
    pad = over_usb(stu)
    chunks = [chunk._replace(arrival_mono=3.0) for chunk in stu.traffic(scribble(2.0))]
    capture.feed(pad.pen_input(pad.decode(chunks), 3.0))
    assert capture.finish().duration_s == pytest.approx(2.0, abs=0.01)


@pytest.mark.parametrize("start", [over_usb, over_serial])
@pytest.mark.parametrize("number", STU_MODELS)
def test_every_model_shows_the_picture_and_ink_only_while_a_signature_is_wanted(number, start):
    stu = Stu(number)
    pad = start(stu)
    write_on(stu)
    assert is_blank(stu)

    screen = show(pad)
    assert stu.screen == Image.frombytes("1", STU_MODELS[number].screen_px, screen.bitmap)
    assert not is_blank(stu)
    write_on(stu)
    assert stu.inked

    pad.set_inking(False)
    write_on(stu)
    assert is_blank(stu)
    # The simulator refuses every lasting setting. Only the counters are tried on the off chance.
    assert set(stu.refusals) <= {(Feature.PEN_DATA_OPTION, Result.BAD_ID)}


def test_an_upload_has_the_documented_bytes():
    stu = Stu("300")
    pad, written = over_usb(stu), spy_on(stu)
    show(pad)
    *commands, inking = [report for report in written if report[0] != 0x26]
    assert [report.hex() for report in (*commands, inking)] == ["2100", "2500", "2700", "2101"]
    blocks = [report for report in written if report[0] == 0x26]
    assert [block[:3].hex() for block in blocks] == ["26fd00"] * 19 + ["26c100"]
    assert {len(block) for block in blocks} == {256}
    assert blocks[0][3:53] == b"\xff" * 50  # The top row is white, and so is its padding.


def test_a_serial_540_gets_compressed_blocks_of_the_length_that_it_declares():
    stu = Stu("540")
    pad, written = over_serial(stu), spy_on(stu)
    screen = show(pad)
    [block] = [report for report in written if report[0] == 0x26]
    assert (len(block), b"\x25\x01" in written) == (2560, True)
    assert zlib.decompress(block[3:]) == screen.bitmap


@pytest.mark.parametrize("start", [over_usb, over_serial])
@pytest.mark.parametrize("left_in", ["upload", "encryption", "calculation", "slide show"])
def test_a_pad_is_recovered_from_where_another_program_left_it(left_in, start):
    stu = Stu()
    show(over_usb(stu))
    if left_in == "upload":
        assert stu.set_feature(b"\x25\x00")
        assert stu.set_feature(b"\x26\xfd\x00" + bytes(253))
    elif left_in == "slide show":
        stu.operating_mode = SLIDE_SHOW
    else:
        stu.state = State.ENCRYPTING if left_in == "encryption" else State.CALCULATING
    written = spy_on(stu)

    pad = start(stu)

    assert is_blank(stu)
    assert show(pad)
    write_on(stu)
    assert stu.inked
    assert not stu.refusals
    assert any(report[0] == Feature.RESET for report in written) == (left_in == "calculation")
    assert any(report[0] == 0x93 for report in written) == (left_in == "slide show")


def test_an_upload_that_is_no_longer_wanted_is_abandoned():
    stu = Stu("430")
    pad, answers = over_usb(stu), iter([True, True, False])
    assert show(pad, lambda: next(answers)) is None
    assert (stu.state, is_blank(stu), stu.inking) == (State.READY, True, False)


def test_a_picture_that_the_pad_refuses_only_in_its_status_does_not_count_as_shown():
    stu = Stu("430")
    pad, take, blocks = over_usb(stu), stu.set_feature, iter(range(99))

    def lose_a_block_and_never_stall(report):
        if report[0] != Feature.IMAGE_DATA or next(blocks) != 7:
            take(report)
        return True

    stu.set_feature = lose_a_block_and_never_stall
    with pytest.raises(PadError, match="0x15"):
        show(pad)


@pytest.mark.parametrize(
    ("reports", "result"),
    [
        (["2700"], Result.WRONG_STATE),
        (["260100" + "00" * 253], Result.WRONG_STATE),
        (["2500", "2000"], Result.WRONG_STATE),
        (["2000", "2500"], Result.WRONG_STATE),
        (["2500", "26010000"], Result.BAD_PARAMETER),
        (["2500", "2700"], Result.BAD_IMAGE),
        (["2501", "2700"], Result.ZLIB_ERROR),
        (["2a0000000021030100"], Result.BAD_IMAGE),
        (["2b0300"], Result.BAD_ID),
    ],
)
def test_the_simulator_refuses_a_host_that_breaks_the_rules(reports, result):
    stu = Stu()
    over_usb(stu)
    taken = [stu.set_feature(bytes.fromhex(report)) for report in reports]
    assert taken == [True] * (len(reports) - 1) + [False]
    assert stu.get_feature(Feature.STATUS)[2] == result
