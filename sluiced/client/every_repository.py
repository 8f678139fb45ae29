"""Asking one question of every repository of the server, or else of this host's daemon."""

from concurrent.futures import ThreadPoolExecutor

from sluice_core.model.reports import Report
from sluiced.client import this_host
from sluiced.system import environment
from sluiced.system.errors import SluiceError, error_to
from sluiced.system.limits import MAX_SOCKET_SILENCE_S
from sluiced.system.urls import route


def ask_all(question: Report, fresh: bool) -> list[Report] | None:
    """Each repository, with its `answer` or its `error`. None if no daemon answers on this host."""
    server = None
    if environment.records_profile() == "server":
        from sluiced.system.http_client import HttpConnection  # Slow to import.

        server = HttpConnection.from_environment()
        repos = server.repos()["repos"]
    elif listing := next(this_host.listings(), None):
        socket, repos = listing
    else:
        return None

    def ask(name: str) -> Report:
        if server:
            return server.json("POST", route(name, "ask"), json=question, params={"fresh": fresh})
        return this_host.Served(socket, name).call("POST", "ask", MAX_SOCKET_SILENCE_S, question, fresh=fresh).report

    def answered(repo: Report) -> Report:
        try:
            return repo | {"answer": ask(repo["name"])}
        except SluiceError as error:
            return repo | {"error": error_to(error)}

    with ThreadPoolExecutor(len(repos) or 1) as pool:
        return list(pool.map(answered, repos))
