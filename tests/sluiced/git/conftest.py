from tests.support.origin import each_git, origin  # noqa: F401
