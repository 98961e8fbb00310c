"""`python -m kriglet`."""

import sys

if __name__ == "__main__":
    from kriglet.cli import main

    sys.exit(main())
