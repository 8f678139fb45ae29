"""A git in memory, for stories, the simulator and benchmarks. `Git.answer` answers every query of the core."""

from tests.support.model.git import Git

__all__ = ["Git"]
