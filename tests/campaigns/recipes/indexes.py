"""Package indexes in folders, for uv, Cargo and Go. Each has three versions of a few empty packages."""

import itertools
import json
from zipfile import ZipFile

PACKAGES = ("alpha", "beta", "delta", "gamma")
VERSIONS = ("1.0.0", "1.1.0", "1.2.0")

_RELEASES = list(itertools.product(PACKAGES, VERSIONS))


def for_uv(folder):
    """Gives the settings that go in pyproject.toml."""
    for name, version in _RELEASES:
        about = f"{name}-{version}.dist-info"
        files = {
            f"{name}.py": f"VERSION = {version!r}\n",
            f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{about}/RECORD": "",
        }
        _zip(folder / f"{name}-{version}-py3-none-any.whl", files)
    return f'[tool.uv]\noffline = true\nno-index = true\nfind-links = ["{folder}"]\n'


def for_cargo(folder):
    """Gives the text of .cargo/config.toml."""
    for name, version in _RELEASES:
        (listing := folder / "index" / name[:2] / name[2:4] / name).parent.mkdir(parents=True, exist_ok=True)
        with listing.open("a") as file:
            print(json.dumps({"name": name, "vers": version, "deps": [], "features": {}, "cksum": "0" * 64}), file=file)
    return f'[source.crates-io]\nreplace-with = "here"\n[source.here]\nlocal-registry = "{folder}"\n'


def for_go(folder):
    """Gives the variables. The modules are under example.com."""
    for name, version in _RELEASES:
        module, manifest = f"example.com/{name}", f"module example.com/{name}\n"
        files = {"go.mod": manifest, "code.go": f"package {name}\n"}
        versions = folder / module / "@v"
        _zip(versions / f"v{version}.zip", {f"{module}@v{version}/{path}": text for path, text in files.items()})
        (versions / f"v{version}.mod").write_text(manifest)
        (versions / f"v{version}.info").write_text(json.dumps({"Version": f"v{version}"}))
        (versions / "list").write_text("".join(f"v{each}\n" for each in VERSIONS))
    return {"GOPROXY": f"file://{folder}", "GOSUMDB": "off", "GOFLAGS": "-modcacherw"}


def _zip(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
