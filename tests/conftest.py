import os
import signal

from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.postgres", "tests.support.stack"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A developer's own settings must never point a test at their real store.
for name in list(os.environ):
    if name.startswith("WOODFROG_") and not name.startswith("WOODFROG_TEST_"):
        del os.environ[name]
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

# A shell's background job ignores SIGINT, and so would each child that a test interrupts.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)
