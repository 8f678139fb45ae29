import base64
import tracemalloc

from hypothesis import given, settings
from hypothesis import strategies as st

from sluice_core.base.limits import MIB
from sluiced.places.output import Output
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
