"""`python -m ropeproof.verify.cli`"""

import sys

from ropeproof.verify.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
