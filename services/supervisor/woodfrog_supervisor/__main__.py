"""Runs the supervisor with settings from WOODFROG_* variables and WOODFROG_CONFIG."""

import sys

from woodfrog import settings
from woodfrog.errors import WoodfrogError
from woodfrog_supervisor.main import run

try:
    run(settings.load(settings.SupervisorSettings))
except WoodfrogError as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(error.exit_code)
