"""Asking one question of every repository of the server, or else of this host's daemon."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from sluice_core.model.reports import Report
from sluiced.client import this_host
from sluiced.system import environment
from sluiced.system.errors import SluiceError, error_to
from sluiced.system.limits import MAX_SOCKET_SILENCE_S
from sluiced.system.urls import route


def ask_all(question: Report, fresh: bool) -> list[Report] | None:
    """Each repository, with its `answer` or its `error`. None if no daemon answers on this host."""
    if environment.records_profile() == "server":
        from sluiced.system.http_client import HttpConnection  # Slow to import.

        server = HttpConnection.from_environment()
        return _gather(
            server.repos()["repos"],
            lambda name: server.json("POST", route(name, "ask"), json=question, params={"fresh": fresh}),
        )
    if not (listing := next(this_host.listings(), None)):
        return None
    socket, repos = listing
    return _gather(
        repos,
        lambda name: (
            this_host.Served(socket, name).call("POST", "ask", MAX_SOCKET_SILENCE_S, question, fresh=fresh).report
        ),
    )


def _gather(repos: list[Report], ask: Callable[[str], Report]) -> list[Report]:
    def answered(repo: Report) -> Report:
        try:
            return repo | {"answer": ask(repo["name"])}
        except SluiceError as error:
            return repo | {"error": error_to(error)}

    with ThreadPoolExecutor(len(repos) or 1) as pool:
        return list(pool.map(answered, repos))
