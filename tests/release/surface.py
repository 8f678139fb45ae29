"""Every name that a program can rely on, as sets of lines. `python -m tests.release.surface` pins the new ones."""

import tempfile
from pathlib import Path

import anyio
import click
from mcp import Client, StdioServerParameters

from sluiced.ctl import main as ctl
from sluiced.daemon import main as daemon
from sluiced.fleet import main as fleet
from sluiced.server import listener
from tests.release.tour import fleet_tour, http_tour, sluicectl_tour
from tests.support.world import World

PINS = Path(__file__).parent / "pins"


def pinned(name):
    path = PINS / f"{name}.txt"
    return set(path.read_text().splitlines()) if path.exists() else set()


def flags(_world):
    return {line for top in (ctl.cli, fleet.cli, daemon.main) for line in _flags(top, [])}


def _flags(command, above, name=None):
    words = [*above, name or ("sluiced" if command is daemon.main else command.name)]
    line = " ".join(words)
    yield line
    places = [param for param in command.params if isinstance(param, click.Argument)]
    for place, each in enumerate(places, 1):
        yield f"{line} ARGUMENT-{place}"
        yield from [f"{line} ARGUMENT-{place} optional"] * (not each.required)
        yield from [f"{line} ARGUMENT-{place} repeats"] * (each.nargs < 0)
    for each in (param for param in command.params if isinstance(param, click.Option)):
        for flag in (*each.opts, *each.secondary_opts):
            yield f"{line} {flag}" + ("" if each.is_flag else " VALUE")
            yield from [f"{line} {flag} repeats"] * each.multiple
            yield from (f"{line} {flag} {choice}" for choice in getattr(each.type, "choices", ()))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for below in command.list_commands(context):
            yield from _flags(command.get_command(context, below), words, below)


def routes(_world):
    found = (route for route in listener.routes() if not route.path.startswith("/static/"))
    return {f"{route.path} {method}" for route in found for method in route.methods - {"HEAD"}}


def tools(world):
    async def listed(program):
        server = StdioServerParameters(command=str(world.bin / program), args=["mcp"], env=world.env(), cwd=world.root)
        async with Client(server) as client:
            return (await client.list_tools()).tools

    lines = set()
    for program in ("sluicectl", "sluice-fleet"):
        for tool in anyio.run(listed, program):
            required = tool.input_schema.get("required", ())
            lines.add(f"{program} {tool.name} requires [{', '.join(sorted(required))}]")
            for name, schema in tool.input_schema["properties"].items():
                lines |= {f"{program} {tool.name} {name}: {each['type']}" for each in schema.get("anyOf", [schema])}
    return lines


SURFACES = {
    "flags": flags,
    "routes": routes,
    "mcp": tools,
    "sluicectl": sluicectl_tour,
    "sluice-fleet": fleet_tour,
    "http": http_tour,
}


if __name__ == "__main__":
    for name, observe in SURFACES.items():
        with tempfile.TemporaryDirectory() as root, World(root) as world:
            lines = pinned(name) | observe(world)
        lines -= {line.partition(": ")[0] for line in lines if ": " in line}  # The typed line says it too.
        (PINS / f"{name}.txt").write_text("".join(f"{line}\n" for line in sorted(lines)))
