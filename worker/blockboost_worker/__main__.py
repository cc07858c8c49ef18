"""`python -m blockboost_worker` is the `blockboost` command."""

import sys

from blockboost_worker.cli import main

sys.exit(main())
