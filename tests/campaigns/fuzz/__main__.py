"""Coverage-guided fuzzing: `python -m tests.campaigns.fuzz SECONDS [TARGET]` gives each target that long."""

import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["sluice_core", "sluiced"] if len(sys.argv) > 2 else ["nothing"]):
    from tests.campaigns.fuzz.targets import SEEDS, TARGETS

FINDINGS = Path(".fuzz")


def fuzz(target, seconds):
    """The process ends here, with 0 unless an input broke the target. That input is kept in FINDINGS."""
    corpus = FINDINGS / target.__name__
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[target]):
        (corpus / f"seed-{number}").write_bytes(seed)
    options = [f"-max_total_time={seconds}", "-timeout=10", f"-artifact_prefix={corpus}-", "-verbosity=0"]
    atheris.Setup([sys.argv[0], *options, "-print_final_stats=1", str(corpus)], target)
    atheris.Fuzz()


def fuzz_all(seconds):
    broken = []
    for name in TARGETS:
        with tempfile.TemporaryDirectory() as scratch:
            command = ["env", f"TMPDIR={scratch}", sys.executable, "-m", "tests.campaigns.fuzz", seconds, name]
            done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
        lines = done.stdout.splitlines()
        shown = lines[-40:] if done.returncode else [line for line in lines if "executed_units" in line]
        print(f"{name}:", "\n".join(shown), flush=True)
        broken += [name] * bool(done.returncode)
    sys.exit(f"broken: {', '.join(broken)}; the inputs are in {FINDINGS}" if broken else 0)


if len(sys.argv) > 2:
    fuzz(TARGETS[sys.argv[2]], sys.argv[1])
else:
    fuzz_all(sys.argv[1])
