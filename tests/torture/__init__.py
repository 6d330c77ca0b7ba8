"""A whole deployment under load and random faults. See docs/faults.md."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))
