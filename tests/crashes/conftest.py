import pytest

pytest.register_assert_rewrite("crashes.changes", "crashes.logins")
