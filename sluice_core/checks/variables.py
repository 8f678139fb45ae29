"""A check sees only what it was given.

Of the host's variables, a host check gets those in `USUAL` and those that the host's `pass_env` names. All others
are withheld. A check in a container gets none of them.
"""

import re
from collections.abc import Collection, Mapping

from sluice_core.policy.model import Check

USUAL = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LANGUAGE"),
    # Named one by one, since people call a variable `LC_SOMETHING` to get it through ssh.
    *("LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME"),
)

_SET_ANYWAY = re.compile(r"SLUICE_\w+|CI|PWD|OLDPWD|SHLVL|_")
_ONLY_FOR_DISPLAY = re.compile(r"RUST_(LIB_)?BACKTRACE|RUST_LOG|GOTRACEBACK|(NO_|FORCE_)COLOR|DEBUG")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_EXPANDED = re.compile(r"\$\{?([A-Za-z_][A-Za-z0-9_]*)")
_SAYS_MISSING = re.compile(
    r"n[o']t (be )?(set|defined|found|present|provided|specified|configured)|KeyError|NotPresent"
    r"|\b(unset|unbound|undefined|missing|empty|required?|requires|needs?|needed|set|define|no such)\b",
    re.I,
)
# Tools read these without naming them. Each list follows what they print for lack of it, with the most used first.
_READ_IN_SILENCE = {
    re.compile(
        r"UnknownIssuer|certificate.verify.failed|unable.to.(get.local.issuer|verify.the.first)"
        r"|self.signed.cert|signed by unknown authority",
        re.I,
    ): (
        *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "PIP_CERT"),
        *("CURL_CA_BUNDLE", "CARGO_HTTP_CAINFO", "GIT_SSL_CAINFO", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS"),
    ),
    re.compile(r"could(n't| not) resolve host|failure in name resolution|failed to lookup address|EAI_AGAIN", re.I): (
        "HTTPS_PROXY",
        "https_proxy",
        "HTTP_PROXY",
        "http_proxy",
    ),
}
_CREDENTIAL = re.compile(r"(?<!GIT_CONFIG_)KEY|TOKEN|SECRET|PASSW|CREDENTIAL(?!S_DIRECTORY)", re.I)
_MIN_CREDENTIAL_CHARS = 8  # Masking a value such as "true" would only wreck the log.
_MOST_NAMED = 5


def given(host: Mapping[str, str], pass_env: Collection[str]) -> dict[str, str]:
    """The host's variables that a host check gets."""
    return {name: value for name, value in host.items() if name in USUAL or name in pass_env}


def credentials(host: Mapping[str, str]) -> list[str]:
    """The values to mask in logs, going by their names. A check may find even a withheld one, as by `ps e`."""
    return [value for name, value in host.items() if _CREDENTIAL.search(name) and len(value) >= _MIN_CREDENTIAL_CHARS]


def advice_for(check: Check, output: str, host: Mapping[str, str], pass_env: Collection[str]) -> str:
    """What to do if a host check is likely to miss a withheld variable, or "". It holds no value.

    That is so if its commands use one, or a line of its output names one and says that something is missing, or
    it does not trust a certificate or find a host, and the variable is one that would tell it how.
    """
    complaints = " ".join(line for line in output.splitlines() if _SAYS_MISSING.search(line))
    mentioned = {*_EXPANDED.findall(f"{check.setup or ''} {check.run}"), *_NAME.findall(complaints)}
    has = {*given(host, pass_env), *dict(check.env), *check.secrets}
    implied = [name for sign, names in _READ_IN_SILENCE.items() if sign.search(output) for name in names]
    withheld = [name for name in dict.fromkeys([*implied, *sorted(mentioned)]) if name in host and name not in has]
    missed = [name for name in withheld if not _SET_ANYWAY.fullmatch(name) and not _ONLY_FOR_DISPLAY.fullmatch(name)]
    if check.image or not missed:
        return ""
    names = ", ".join(missed[:_MOST_NAMED])
    return f"it is not given the host's {names}: name what it needs in pass_env, in sluiced.toml, or with --pass-env"
