from tests.support.origin import origin  # noqa: F401
