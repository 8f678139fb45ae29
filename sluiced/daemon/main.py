"""The `sluiced` command."""

import os
import sys
from pathlib import Path
from typing import Any

import anyio
import click
import structlog

from sluiced import __version__
from sluiced.config import signing
from sluiced.config.load import Config, load_config
from sluiced.daemon import logs
from sluiced.daemon.process import Daemon
from sluiced.git.cli import require_git
from sluiced.system.errors import SluiceError, redact


@click.command(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option("--config", "path", type=click.Path(path_type=Path), metavar="FILE", help="The config file.")
@click.option("--repo", multiple=True, metavar="URL_OR_PATH", help="A repository to serve. May be repeated.")
@click.option("--state-dir", metavar="DIR", help="Where to keep private repositories and checkouts.")
@click.option("--host", metavar="NAME", help="This peer's name, unique in the fleet. [default: the host name]")
@click.option("--slots", type=int, metavar="N", help="Runs at once, over all repositories. [default: 1]")
@click.option("--poll", metavar="DURATION", help="How often to fetch. [default: 1s, slower while idle]")
@click.option("--lease", metavar="DURATION", help="The silence after which this host's claims lapse. [default: 30s]")
@click.option("--allow-host-checks", is_flag=True, help="Also take checks with no image, which run unconfined.")
@click.option("--pass-env", multiple=True, metavar="NAME", help="A variable that host checks get. May be repeated.")
@click.option("--label", "labels", multiple=True, metavar="LABEL", help="A label that a check's `needs` can ask for.")
@click.option("--until-idle", is_flag=True, help="Exit once nothing is left that this peer could advance.")
@click.option("--check-config", is_flag=True, help="Check the config, and exit.")
@click.option("--records", metavar="refs|files|server", help="Where the records are kept. [default: refs]")
@click.option("--listen", metavar="ADDR:PORT", help="Serve the page, the metrics and the HTTP routes.")
@click.option("--tls-cert", metavar="FILE", help="Serve HTTPS with this certificate chain, in PEM form.")
@click.option("--tls-key", metavar="FILE", help="Its private key, unless the same file holds it.")
@click.option("--signing-key", metavar="FILE", help="An OpenSSH ed25519 private key to sign results with.")
@click.option("--log-level", type=click.Choice(["debug", "info", "warning", "error"]), default="info")
@click.option("--log-format", type=click.Choice(["auto", "json", "text"]), default="auto")
@click.version_option(__version__, message="%(prog)s %(version)s")
def main(path: Path | None, check_config: bool, log_level: str, log_format: str, **given: Any) -> None:
    """Run one peer of the sluice merge queue.

    \b
    Example:
      sluiced --repo git@git.example.com:team/app.git --slots 4
    """
    as_json = logs.configure(log_level, log_format)
    flags = {name: value for name, value in given.items() if value is not False}
    try:
        config = load_config(path, flags)
        require_git()
        if check_config:
            _check(config)
        else:
            anyio.run(Daemon(config, lambda: load_config(path, flags)).run)
    except* SluiceError as errors:
        error = _first(errors)
        if as_json and not check_config:
            structlog.get_logger().error("cannot go on", why=error.message, hint=error.hint or None)
        else:
            click.echo(f"error: {error.message}" + (f"\nhint: {error.hint}" if error.hint else ""), err=True)
        sys.exit(error.exit_code)
    except* Exception:
        structlog.get_logger().critical("stopped by a bug in sluice; please report it", exc_info=True)
        sys.exit(SluiceError.exit_code)


def _check(config: Config) -> None:
    """Fail as a start would, as far as that can be told with no port bound, file written or remote asked."""
    signing.key_at(config.signing_key)
    if config.listen:
        from sluiced.server.listener import tls_context  # Slow to import.

        tls_context(config)
    if config.kubernetes:
        from sluiced.places.kubernetes.api import Api

        Api(config.kubernetes)
    if config.records == "server":
        from sluiced.system.http_client import HttpConnection

        HttpConnection.from_environment().close()
    click.echo(f"{config.source or 'the config'} is valid: {config.host}, with {config.slots} slot(s), serves")
    for repo in config.repos:
        is_absent = repo.url.startswith("/") and not any(os.access(repo.url + end, os.F_OK) for end in ("", ".git"))
        click.echo(f"  {repo.name}  {redact(repo.url)}" + ("  (this user finds nothing there)" if is_absent else ""))


def _first(errors: ExceptionGroup[SluiceError]) -> SluiceError:
    first = errors.exceptions[0]
    return _first(first) if isinstance(first, ExceptionGroup) else first
