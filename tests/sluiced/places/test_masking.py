import base64
import html
import json
import shlex
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluice_core.base.text import one_line, printable
from sluiced.config.load import Config, RepoConfig
from sluiced.host import credentials
from sluiced.places.masking import Masker
from sluiced.system.credentials import found_in

SECRET = 'Tr0ub/4dor&3 it\'s "<né>" $?\\~end'
FORMS = {
    "coloured": lambda text: f"{text[:3]}\x1b[01;31m\x1b[K{text[3:7]}\x1b[m\x1b[K{text[7:]}",
    "after tput": lambda text: f"{text[:3]}\x1b(B\x1b[m{text[3:]}",
    "split by a link": lambda text: f"{text[:3]}\x1b]8;;http://localhost\x1b\\{text[3:]}",
    "carriage return": lambda text: f"{text[:5]}\r{text[5:]}",
    "wrapped": lambda text: f"{text[:9]}\r\n    {text[9:]}",
    "NULs": "\0".join,
    "quote": quote,
    "quote all": lambda text: quote(text, safe=""),
    "quote_plus": quote_plus,
    "JSON": lambda text: json.dumps(text)[1:-1],
    "JSON in JSON": lambda text: json.dumps(json.dumps(text)[1:-1].replace("/", "\\/"))[1:-1],
    "repr": lambda text: repr(text.encode())[2:-1],
    "ascii": lambda text: ascii(text)[1:-1],
    "pytest's ids": lambda text: text.encode("unicode_escape").decode(),
    "Java": lambda text: text.replace("é", "\\u00E9"),
    "Rust": lambda text: text.replace("é", "\\u{e9}"),
    "octal": lambda text: text.replace("é", "\\303\\251"),
    "character references": lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
    "taken for Latin-1": lambda text: text.encode().decode("latin-1"),
    "XML": html.escape,
    "shell": lambda text: shlex.quote(text)[1:-1],
    "printf %q": lambda text: "".join(char if char.isalnum() else "\\" + char for char in text),
    "hex": lambda text: text.encode().hex(),
    "HEX": lambda text: text.encode().hex().upper(),
}


def masked(secrets, *chunks):
    masker = Masker(secrets)
    return b"".join([*map(masker.feed, chunks), masker.feed(b"", last=True)]).decode()


@pytest.mark.parametrize("form", FORMS)
def test_a_secret_is_masked_in_each_form_wherever_the_stream_is_cut(form):
    printed = f"a ({FORMS[form](SECRET)}) z".encode()
    expected = "a (***\n***) z" if form == "wrapped" else "a (***) z"
    assert {masked([SECRET], printed[:at], printed[at:]) for at in range(len(printed))} == {expected}
    assert masked([SECRET], *(bytes([byte]) for byte in printed)) == expected
    assert Masker([SECRET]).in_text(printed.decode()) == expected


@pytest.mark.parametrize("before", range(50, 57))
def test_base64_is_masked_wherever_its_lines_break(before):
    log = masked([SECRET], base64.encodebytes(b"-" * before + SECRET.encode() + b"\n"))
    assert "***" in log and len(log) < before * 4 / 3 + 18


TOKEN = "sk-live-9fQ2xLm07Zr4TbW8/kd31HsPa6VnYc5EuGj-END"
PEM = f"-----BEGIN OPENSSH PRIVATE KEY-----\nAAAAAAAAAAAA{TOKEN[8:-4]}\n-----END OPENSSH PRIVATE KEY-----\n"
DOCUMENTS = [
    f"https://hooks.example.com/services/production/{TOKEN[8:-4]}",
    f"Server=localhost;Database=production;AccountKey={TOKEN[8:-4]}",
    json.dumps({"type": "service_account", "authProvider": "https://example.com/oauth2/v1", "private_key": PEM}),
    PEM,
]


@pytest.mark.parametrize("secret", [TOKEN, "correct-horse-battery-staple-again", "qwhzkxnvbpaldurmcoeytgsifjqazw"])
def test_a_shortened_secret_is_masked_wherever_the_stream_is_cut(secret):
    printed = f"assert '{secret[:12]}...{secret[-13:]}' == [{secret[9:21]}]".encode()
    logs = {masked([secret], printed[:at], printed[at:]) for at in range(len(printed))}
    logs |= {masked([secret], *(bytes([byte]) for byte in printed)), Masker([secret]).in_text(printed.decode())}
    assert logs == {"assert '***...***' == [***]"}


@pytest.mark.parametrize("secret", DOCUMENTS)
def test_a_piece_of_the_key_in_a_document_is_masked(secret):
    assert masked([secret], f"({TOKEN[18:32]}...)".encode()) == "(***...)"


@pytest.mark.parametrize("secret", [*DOCUMENTS, "/home/runner/.config/key.json", "production-db-9fQ2xLm0"])
def test_the_ordinary_words_of_a_secret_are_left_in_other_text(secret):
    text = """GET https://hooks.example.com/services/ https://example.com/oauth2/v1 https%3A%2F%2Fexample.com%2Foauth2
        Server=localhost;Database=test, production-like, in /home/runner/.config/pip AAAAAAAAAAAAAAAA
        {"type": "service_account", "authProvider": 1} no OPENSSH PRIVATE KEY -----BEGIN CERTIFICATE-----"""
    assert masked([secret], text.encode()) == text


def test_the_password_of_a_url_is_masked_in_pieces_too():
    assert masked(["https://bob:correct-horse-battery@localhost"], b"horse-battery@localhost") == "***@localhost"


def test_a_secret_inside_a_terminals_code_is_masked():
    assert masked(["hunter22"], b"\x1b]8;;http://localhost/hunter22\x07") == "\x1b]8;;http://localhost/***\x07"


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(st.lists(st.sampled_from(["ab", "c", "d", " ", "\r", "\n", "\x1b", "[", "0m", "\x1b[m"])).map("".join)))
def test_no_tidying_puts_a_secret_together(chunks):
    log = masked(["abc", "ab d", "c\nd"], *map(str.encode, chunks))
    tidied = printable(log) + "|" + one_line(log, 10_000)
    assert not [secret for secret in ("abc", "ab d", "c\nd") if secret in tidied]


def test_a_finished_line_is_shown_at_once_and_the_rest_of_a_secret_is_still_masked():
    masker = Masker(["hunter22"])
    assert [masker.feed(chunk) for chunk in (b"enough\n", b"unter22 hunt\n", b"ing.")] == [
        b"enough\n",
        b"*** ",
        b"hunt\ning.",
    ]


def test_endless_noise_is_not_held():
    masker = Masker(["hunter22"])
    assert len(masker.feed(b"hunt" + bytes(1_000_000))) > 900_000


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("https://agent:p%40ssword@localhost/a.git", {"p%40ssword", "p@ssword"}),
        ("https://0123456789abcdef:x@localhost", {"0123456789abcdef", "0123456789abcdef:x"}),
        ("https://localhost/a.git?private_token=01234567", {"01234567"}),
        ("AUTHORIZATION: basic eDpodW50ZXIyMg==", {"eDpodW50ZXIyMg==", "hunter22"}),
        ("host=db user=app password=01234567 sslmode=require", {"01234567"}),
        ("Server=db;Password=0123/4567;", {"0123/4567"}),
        ("ssh://a-rather-long-user-name@localhost/a https://agent@localhost", set()),
    ],
)
def test_credentials_are_found_in_urls_and_headers(text, found):
    assert set(found_in(text)) == found


def held(state_dir, *urls):
    repos = tuple(RepoConfig(name="shop", url=url) for url in urls)
    return credentials.Held(Config(repos=repos, state_dir=state_dir, host="h"))


def test_every_password_in_netrc_is_held(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    lines = ("machine a login b password Xk3$v;Q9zL", "default password Zr5vT1q", 'machine c password "Qw3 rT7yU1"')
    (tmp_path / ".netrc").write_text("\n".join(lines))
    assert {"Xk3$v;Q9zL", "Zr5vT1q", "Qw3 rT7yU1"} <= held(tmp_path).now()


def test_the_password_that_only_a_credential_helper_has_is_held(monkeypatch, tmp_path):
    (tmp_path / "vault").write_text("username=a\npassword=Vq8 made-up-7Lp\n")
    (tmp_path / "config").write_text(f'[credential "http://127.0.0.1:1"]\nhelper = "!cat {tmp_path}/vault; :"\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    assert "Vq8 made-up-7Lp" in held(tmp_path, "http://127.0.0.1:1/shop").now()


@pytest.mark.parametrize("rewrite", ["insteadOf", "pushInsteadOf"])
def test_a_helper_is_asked_for_the_url_that_git_arrives_at_and_its_name_may_be_the_token(
    monkeypatch, tmp_path, rewrite
):
    (tmp_path / "vault").write_text("username=Zq8xK2vN9mW4tR7yB3cJ\npassword=x\n")
    helper = f'[credential "http://127.0.0.1:1"]\nhelper = "!cat {tmp_path}/vault; :"\n'
    (tmp_path / "config").write_text(f'{helper}[url "http://127.0.0.1:1/"]\n{rewrite} = team:\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    assert "Zq8xK2vN9mW4tR7yB3cJ" in held(tmp_path, "team:shop").now()


@pytest.mark.parametrize("at_first", ["sleep 60", "false"])
def test_a_helper_that_gave_no_answer_is_asked_again_until_it_does(monkeypatch, tmp_path, at_first):
    vault = tmp_path / "vault"
    (tmp_path / "config").write_text(f'[credential]\nhelper = "!cat {vault} || {at_first}; :"\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    monkeypatch.setattr(credentials, "_FIRST_ANSWER_S", 0.1)
    all_held = held(tmp_path, "http://127.0.0.1:1/shop")
    vault.write_text("username=a\npassword=Vq8 made-up-7Lp\n")
    assert "Vq8 made-up-7Lp" in all_held.now()
    vault.write_text("username=a\npassword=not-asked-for\n")
    assert "not-asked-for" not in all_held.now()
