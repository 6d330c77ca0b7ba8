"""The systems that Varve is measured against."""
