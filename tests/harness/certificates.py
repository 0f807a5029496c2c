"""Certificates for the programs' own ports. A test module loads the fixture with `pytest_plugins`.

PYTEST_DONT_REWRITE, since tests also import this module.
"""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from . import unique


class Certificate:
    """With no `hosts` it is an authority, and with no `issuer` it signs itself."""

    def __init__(self, issuer=None, hosts=(), *, days=365, key=None, is_authority=False):
        self.key = key or ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name.from_rfc4514_string(f"CN={unique('test')}")
        self.expiry = datetime.now(UTC).replace(microsecond=0) + timedelta(days=days)
        issuer, public = issuer or self, self.key.public_key()
        draft = x509.CertificateBuilder(
            issuer.name, self.name, public, x509.random_serial_number(), datetime(2020, 1, 1), self.expiry
        )
        names = [x509.IPAddress(ip_address(host)) if host[0].isdigit() else x509.DNSName(host) for host in hosts]
        signs_certificates = x509.KeyUsage(*[False] * 5, True, *[False] * 3)
        for extension in (
            x509.SubjectKeyIdentifier.from_public_key(public),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer.key.public_key()),
            x509.SubjectAlternativeName(names) if hosts else signs_certificates,
        ):
            draft = draft.add_extension(extension, critical=False)
        draft = draft.add_extension(x509.BasicConstraints(is_authority or not hosts, None), critical=True)
        signed = draft.sign(issuer.key, hashes.SHA256())
        self.pem, self.der = signed.public_bytes(Encoding.PEM), signed.public_bytes(Encoding.DER)

    def issue(self, *hosts, **options):
        """A certificate for 127.0.0.1 and `hosts`."""
        return Certificate(self, ["127.0.0.1", *hosts], **options)

    def key_pem(self, format=PrivateFormat.PKCS8, encryption=None):
        return self.key.private_bytes(Encoding.PEM, format, encryption or NoEncryption())

    def files(self):
        """As a Secret of type kubernetes.io/tls holds them."""
        return {"tls.crt": self.pem, "tls.key": self.key_pem()}


def mount(folder, files):
    """Writes or replaces a volume as Kubernetes does: each file is a link through `..data`, which is swapped."""
    version = folder / unique("..version")
    version.mkdir(parents=True)
    for name, content in files.items():
        (version / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    (folder / "..data_tmp").symlink_to(version.name)
    (folder / "..data_tmp").replace(folder / "..data")
    for name in files:
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")


def tls_settings(folder, certificate, changes=()):
    """Mounts the certificate's files, or those that `changes` gives instead, and makes a program serve them."""
    mount(folder, certificate.files() | dict(changes))
    return {"HTTP_SERVER_TLS_CERT_FILE": f"{folder}/tls.crt", "HTTP_SERVER_TLS_KEY_FILE": f"{folder}/tls.key"}


@pytest.fixture
def authority(tmp_path_factory, monkeypatch):
    """The one that the test's own calls trust. Its `file` holds it."""
    authority = Certificate()
    authority.file = tmp_path_factory.mktemp("authority") / "ca.crt"
    authority.file.write_bytes(authority.pem)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(authority.file))
    return authority
