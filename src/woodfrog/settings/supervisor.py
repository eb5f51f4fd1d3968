"""Settings of the supervisor."""

from woodfrog.settings.base import Seconds, ServiceSettings


class SupervisorSettings(ServiceSettings):
    min_uptime: Seconds = 1800
    """No embedder younger than this is ever killed."""
