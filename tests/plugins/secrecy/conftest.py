from tests.plugins.files.conftest import put, session, use

__all__ = ["put", "session", "use"]
