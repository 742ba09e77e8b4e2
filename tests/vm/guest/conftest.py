import pytest

from tests.vm.guest.box import ETC, SIGNER, STATE, Box
from tests.vm.guest.pads import UhidPad
from tests.vm.guest.system import MONITOR, run


@pytest.fixture(scope="session", autouse=True)
def files_before_first_boot():
    """The package was installed in a chroot. This starts what the next boot would start."""
    if not MONITOR.exists():
        pytest.exit("these tests purge paraph from the machine: run them with `make vm-test`", 2)
    files = {path.name for folder in (ETC, STATE) for path in folder.rglob("*") if path.is_file()}
    run("systemctl daemon-reload && udevadm control --reload && systemctl start multi-user.target")
    return files


@pytest.fixture(autouse=True)
def journal_on_failure():
    yield
    print(run("journalctl --cursor-file /run/cursor --output short-monotonic | tail -n 60"))


@pytest.fixture(scope="session")
def box():
    with Box() as box:
        yield box


@pytest.fixture(scope="session")
def regular(box):
    """A customer who enrolled on a HID pen, with the configuration as it was installed."""
    box.configure_pad()
    with UhidPad("hid-pen") as pad:
        box.wait_for_pad(pad)
        box.enrol("regular", SIGNER, references=5)
    box.client.wait_status("unavailable")
    return "regular"


@pytest.fixture
def pen(box, regular):
    box.configure_pad()
    with UhidPad("hid-pen") as pad:
        box.wait_for_pad(pad)
        yield pad
    box.client.wait_status("unavailable")
