"""A throwaway certificate authority."""

import ipaddress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_PEM = serialization.Encoding.PEM


class Authority:
    def __init__(self, folder, name):
        self._folder, self._name = folder, name
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.file = self._sign(name, self._key, x509.BasicConstraints(ca=True, path_length=0))

    def issue(self, name, host="127.0.0.1"):
        """The settings of a program with a certificate for `host`, which trusts this authority."""
        key, key_file = ec.generate_private_key(ec.SECP256R1()), self._folder / f"{name}.key"
        plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        key_file.write_bytes(key.private_bytes(_PEM, *plain))
        hosts = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(host))])
        return {"tls_ca": self.file, "tls_cert": self._sign(name, key, hosts), "tls_key": key_file}

    def _sign(self, name, key, extension):
        now, file = datetime.now(UTC), self._folder / f"{name}.pem"
        certificate = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string(f"CN={self._name}"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=1),
            not_valid_after=now + timedelta(days=1),
        ).add_extension(extension, critical=False)
        file.write_bytes(certificate.sign(self._key, hashes.SHA256()).public_bytes(_PEM))
        return file
