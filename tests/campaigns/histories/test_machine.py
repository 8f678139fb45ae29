"""A few drawn histories, the same each time. `make simulate` draws many more."""

import ast
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.campaigns.histories.machine import Machine


@pytest.mark.long
def test_drawn_histories_land_what_the_oracle_says():
    quick = settings(
        max_examples=10, stateful_step_count=15, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(Machine, settings=quick)
    assert Machine.reached["a head lands on commits that stand"] and Machine.reached["an undo ends as landed"]


@pytest.mark.parametrize("name", ["oracle.py", "graph.py"])
def test_the_oracle_shares_no_code_with_sluice(name):
    nodes = list(ast.walk(ast.parse(Path(__file__).with_name(name).read_text())))
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    imported |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    assert imported and not [module for module in imported if module.startswith(("sluice", "tests"))]
