from operations.conftest import new_server, proxy  # noqa: F401
