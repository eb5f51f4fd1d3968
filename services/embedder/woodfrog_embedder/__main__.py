"""`python -m woodfrog_embedder`, with settings from WOODFROG_* variables and WOODFROG_CONFIG."""

import sys

from woodfrog import settings
from woodfrog.errors import WoodfrogError
from woodfrog_embedder.main import run

try:
    run(settings.load(settings.EmbedderSettings))
except WoodfrogError as error:
    print(error.message, file=sys.stderr)
    sys.exit(error.exit_code)
