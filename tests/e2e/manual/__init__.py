"""Runs the fenced examples of README.md, docs/ and examples/ as their reader would."""
