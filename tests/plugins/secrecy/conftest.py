from tests.plugins.tools.files.conftest import put, session, use

__all__ = ["put", "session", "use"]
