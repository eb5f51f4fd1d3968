"""The connection to a Qdrant server."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
from qdrant_client import QdrantClient
from qdrant_client.common.client_exceptions import ResourceExhaustedResponse
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

from woodfrog.settings import MemorySettings
from woodfrog_memory.index.vector_index import FaultError

# Guessed. A search has the query deadline instead.
_CALL_SECONDS = 15


class Connection:
    """A client that connects when first used, and whose failures say what to look at."""

    def __init__(self, settings: MemorySettings, client: QdrantClient | None = None) -> None:
        self._settings, self._client, self._own = settings, client, client is None
        self._connecting = threading.Lock()

    @contextmanager
    def use(self) -> Iterator[QdrantClient]:
        try:
            yield self._client or self._connect()
        except ResponseHandlingException as error:
            cause = f"the Qdrant server does not answer ({type(error.source).__name__})"
            if urlsplit(self._settings.qdrant_url or "").port is None:
                cause += "; qdrant_url names no port, and Qdrant's usual one is 6333"
            raise FaultError(cause) from error
        except ResourceExhaustedResponse as error:
            raise FaultError("the Qdrant server is limiting requests") from error
        except UnexpectedResponse as error:
            if error.status_code in (401, 403):
                raise FaultError("the Qdrant server refuses the key in qdrant_api_key") from error
            said = error.content[:200].decode(errors="replace")
            raise FaultError(f"the Qdrant server answered {error.status_code}: {said}") from error

    def close(self) -> None:
        if self._own and self._client:
            self._client.close()

    def _connect(self) -> QdrantClient:
        url, key = self._settings.qdrant_url or "", self._settings.qdrant_api_key
        if not re.match(r"https?://[^/]", url):
            raise FaultError("qdrant_url should look like http://host:6333")
        with self._connecting:
            self._client = self._client or QdrantClient(
                url,
                port=None,  # or the client would add 6333 to a URL that names no port
                api_key=key.get_secret_value() if key else None,
                timeout=_CALL_SECONDS,
                check_compatibility=False,
                # This stops the client from searching each request for texts to embed.
                cloud_inference=True,
                limits=httpx.Limits(max_keepalive_connections=16, keepalive_expiry=2),
            )
        return self._client
