"""Each target on its seeds, a little changed. `make fuzz` searches further."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.campaigns.fuzz.targets import SEEDS, TARGETS

ODD = [None, True, -1, 0, 2**48 - 1, 2**63, -1e308, 1e308, "", "\0", "~x", "f" * 40, "a0001", "c0003", "landed", [], {}]


@st.composite
def spliced(draw, seed):
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(seed)))
        new = draw(st.binary(max_size=4) | st.text(max_size=4).map(str.encode))
        seed = seed[:at] + new + seed[at + draw(st.integers(0, 8)) :]
    return seed


def _places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


@st.composite
def reshaped(draw, seed):
    """JSON that is still well formed, with one value changed or gone, which a splice seldom gives."""
    heading, brace, rest = seed.partition(b"{")
    whole = json.loads(brace + rest)
    holder, key = draw(st.sampled_from(list(_places(whole))))
    if draw(st.integers(0, 3)):
        holder[key] = draw(st.sampled_from([odd for odd in ODD if type(odd) is type(holder[key])] * 5 + ODD))
    else:
        del holder[key]
    return heading + json.dumps(whole).encode()


@pytest.mark.parametrize("name", TARGETS)
@settings(max_examples=150)
@given(data=st.data())
def test_no_input_breaks_a_parser(name, data):
    target = TARGETS[name]
    seed = data.draw(st.sampled_from(SEEDS[target]))
    target(data.draw(st.just(seed) | spliced(seed) | (reshaped(seed) if b'{"' in seed else st.binary())))
