"""Settings of the clients and of the commands that call a service."""

from pydantic import SecretStr

from woodfrog.channels import Credentials
from woodfrog.settings.base import DEFAULT_PORT, Settings


class ClientSettings(Settings):
    target: str = f"127.0.0.1:{DEFAULT_PORT}"
    """The memory service's address."""
    supervisor: str | None = None
    """The supervisor's address. By default, the target's host and its port plus 2."""
    token: SecretStr | None = None
    """The bearer token to present."""
    tls: bool = False
    """Use TLS with the system's authorities. Any tls_* file turns it on too."""

    def credentials(self) -> Credentials:
        return Credentials(
            token=self.token.get_secret_value() if self.token else None,
            tls=self.tls,
            tls_ca=self.tls_ca,
            tls_cert=self.tls_cert,
            tls_key=self.tls_key,
        )
