import json
import signal
import subprocess

import pytest

from paraph.daemon.wire.keys import PrivateKey
from tests.daemon.box import genuine
from tests.end_to_end.conftest import with_alice
from tests.rig import Rig, free_port, paraph
from tests.rig.processes import PARAPH

VERIFY = ["request", "verify", "--customer", "alice", "--transaction", "t", "--json", "--config"]


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder = with_alice(tmp_path_factory.mktemp("request"))
    own = PrivateKey.from_pem((folder / "state/keys/device.pem").read_bytes()).public
    with Rig(folder, settings={"peers.itself": str(own)}) as rig:
        yield rig


def waiting_command(rig):
    command = subprocess.Popen([*PARAPH, *VERIFY, rig.daemon.config], stdout=subprocess.PIPE)
    progress = json.loads(command.stdout.readline())
    assert progress["step"] == "waiting"
    return command, progress["request_id"]


def test_a_rejection_is_a_success(rig):
    command, _ = waiting_command(rig)
    rig.pad.play(genuine(0))
    *_, answer = map(json.loads, command.communicate()[0].splitlines())
    assert (answer["outcome"], command.returncode) == ("rejected", 0)


def test_a_command_that_is_stopped_cancels_its_request(rig):
    command, request_id = waiting_command(rig)
    command.send_signal(signal.SIGTERM)
    command.communicate()
    assert rig.client.wait("response/verify", request_id=request_id)["reason"] == "cancelled"


def test_a_bundle_goes_out_to_a_file_and_back_in(rig, tmp_path):
    def request(op, *options):
        return paraph("request", op, "--config", rig.daemon.config, "--customer", "alice", *options)

    bundle = ["--bundle", tmp_path / "alice.bundle"]
    assert request("export", "--peer", "itself", *bundle).returncode == 0
    assert request("export", "--peer", "itself", *bundle).returncode == 2
    refused = request("import", *bundle)
    assert (refused.returncode, "already_enrolled" in refused.stderr) == (1, True)
    assert request("erase").returncode == 0
    assert "references: 5" in request("import", *bundle).stdout


def test_a_second_daemon_on_the_same_store_is_refused(rig):
    result = paraph("run", "--config", rig.daemon.config)
    assert (result.returncode, "another paraph" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "extra", "status", "named"),
    [
        (["request", "verify", "--customer", "a"], "", 2, "needs transaction"),
        (["request", "erase", "--customer", "a"], "", 1, "cannot use the broker"),
        (["run"], "prot = 1", 2, "unknown key `prot`"),
        (["run"], 'username = "a"\npassword_file = "absent"', 2, "password_file"),
    ],
)
def test_a_mistake_is_one_line(tmp_path, arguments, extra, status, named):
    config = tmp_path / "paraph.toml"
    config.write_text(
        f'site = "s"\ndevice = "d"\nstate_dir = "state"\n[mqtt]\nport = {free_port()}\n{extra}'
    )
    result = paraph(*arguments, "--config", config)
    assert (result.returncode, result.stderr.count("\n")) == (status, 1)
    assert named in result.stderr
