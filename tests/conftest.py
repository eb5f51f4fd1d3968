import os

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
