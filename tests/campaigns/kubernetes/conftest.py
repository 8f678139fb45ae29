from tests.sluiced.places.conftest import cluster, nap

__all__ = ["cluster", "nap"]
