"""Locked servers, their tokens, and a case for every RPC and HTTP route."""

import pytest

pytest.register_assert_rewrite("access.locked")
