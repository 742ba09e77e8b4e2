"""Creates the box's certificate authority, which clients pin, and the broker's certificate."""

import ipaddress
import secrets
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from paraph.daemon.wire.client import LOOPBACK
from paraph.errors import InputError

from .files import Readers, admit, save

AUTHORITY = "ca.pem"
AUTHORITY_KEY = "ca.key"
SERVER = "broker/server.pem"  # It holds the key too, so both are replaced in one step.

# A Pi has no clock until it is online, and nobody renews a box's certificate.
VALID_FROM = datetime(1970, 1, 1, tzinfo=UTC)
VALID_UNTIL = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)  # RFC 5280's "no expiry"


def ensure_certificates(folder: Path) -> None:
    if not (folder / SERVER).exists():
        if not (folder / AUTHORITY).exists():
            _make_authority(folder)
        issue_for_broker(folder, [])
    admit(folder / AUTHORITY, Readers.EVERYONE)
    admit(folder / SERVER, Readers.SERVICE)


def issue_for_broker(folder: Path, hosts: Iterable[str]) -> None:
    """Makes a new key and certificate for loopback and these names or addresses."""
    names = [_general_name(host) for host in dict.fromkeys([*LOOPBACK, *hosts])]
    authority = x509.load_pem_x509_certificate((folder / AUTHORITY).read_bytes())
    signer = serialization.load_pem_private_key((folder / AUTHORITY_KEY).read_bytes(), None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _draft(_name("paraph broker"), authority.subject, key)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
    )
    save(folder / SERVER, _key_pem(key) + _signed_pem(certificate, signer), Readers.SERVICE)


def _make_authority(folder: Path) -> None:
    key = ec.generate_private_key(ec.SECP256R1())
    name = _name(f"paraph authority {secrets.token_hex(4)}")  # A monitor may trust many boxes.
    signs_certificates = x509.KeyUsage(
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    certificate = (
        _draft(name, name, key)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
    )
    save(folder / AUTHORITY_KEY, _key_pem(key), Readers.ROOT)
    save(folder / AUTHORITY, _signed_pem(certificate, key), Readers.EVERYONE)


def _draft(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey
) -> x509.CertificateBuilder:
    public = key.public_key()
    return x509.CertificateBuilder(
        issuer, subject, public, x509.random_serial_number()
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)


def _signed_pem(draft: x509.CertificateBuilder, signer: ec.EllipticCurvePrivateKey) -> bytes:
    signer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    return (
        draft.not_valid_before(VALID_FROM)
        .not_valid_after(VALID_UNTIL)
        .add_extension(signer_id, critical=False)
        .sign(signer, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )


def _key_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        if all(part.isascii() and part.replace("-", "").isalnum() for part in host.split(".")):
            return x509.DNSName(host)
    raise InputError("bad_host", f"{host!r} is neither a host name nor an address")
