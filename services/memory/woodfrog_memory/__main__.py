"""`python -m woodfrog_memory`, with settings from the environment."""

import sys

from woodfrog import settings
from woodfrog.errors import WoodfrogError
from woodfrog_memory.main import run

if __name__ == "__main__":
    try:
        run(settings.load(settings.MemorySettings))
    except WoodfrogError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
