import base64
import re
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluice_core.base.limits import MIB
from sluiced.places.output import Output, unseen
from sluiced.system.limits import MAX_LOG_BYTES


def log_of(secrets, *chunks):
    output = Output(secrets)
    for chunk in chunks:
        output.write(chunk)
    return output.close()


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("ab", min_size=1, max_size=5), max_size=3), st.lists(st.text("abc", max_size=6)))
def test_masking_does_not_depend_on_where_chunks_are_cut(secrets, chunks):
    log = log_of(secrets, *map(str.encode, chunks))
    assert log == log_of(secrets, "".join(chunks).encode())
    assert not [secret for secret in secrets if secret.encode() in log]
    assert log.count(b"c") == "".join(chunks).count("c")


def test_parts_and_encodings_of_a_secret_are_masked():
    secrets = ["https://agent:p%40ssword@example.com", "{\r\n  second line\r\n}", "hunter222", ""]
    printed = b"p@ssword, second line, {}, " + base64.b64encode(b"hunter222")
    assert log_of(secrets, printed) == b"***, ***, {}, ***"


def test_base64_is_masked_after_other_text_and_across_lines():
    secret = "".join(map(str, range(60)))
    assert log_of([secret], base64.encodebytes(secret.encode())).startswith(b"***\n***")
    for user in ("a:", "ab:", "abc:"):
        assert len(log_of([secret], base64.b64encode(f"{user}{secret}".encode()))) < 16


def test_a_gigabyte_takes_little_memory():
    chunk = bytes(range(256)) * 256
    tracemalloc.start()
    log = log_of([], *[chunk] * 16384)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(log) <= MAX_LOG_BYTES and peak < 4 * MIB


@pytest.mark.parametrize("step", [1_000, 100_000, 500_000])
def test_a_follower_sees_each_byte_once_or_is_told_how_many_it_missed(step):
    output, shown, seen = Output([]), b"", 0
    printed = b"".join(b"%d " % number for number in range(150_000))
    for at in range(0, len(printed), step):
        output.write(printed[at : at + step])
        new, seen = unseen(output.so_far(), seen)
        shown += new
    pieces = re.split(rb"\n\[sluice: ([\d,]+) bytes left out\]\n", shown)
    at = 0
    for piece, missed in zip(pieces[::2], [*pieces[1::2], b"0"], strict=True):
        assert printed[at : at + len(piece)] == piece
        at += len(piece) + int(missed.replace(b",", b""))
    assert at == seen == len(printed) and (len(pieces) > 1) == (step == 500_000)
