import pytest

from paraph.models.enrolment import enrol
from paraph.models.verifier import Verifier
from paraph.simulator.signers import Signer


@pytest.fixture(scope="package")
def signer():
    return Signer(1)


@pytest.fixture(scope="package")
def references(signer):
    return [signer.sign(attempt) for attempt in range(5)]


@pytest.fixture(scope="package")
def template(references):
    return enrol(references)


@pytest.fixture(scope="package")
def verifier():
    return Verifier()
