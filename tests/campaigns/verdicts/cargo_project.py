"""A Rust package."""

from tests.campaigns.verdicts.kind import Kind

MANIFEST = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
CODE = """/// ```
/// assert_eq!(shop::total(&[1]), 1);
/// ```
pub fn total(prices: &[u32]) -> u32 { prices.iter().sum() }
"""
TEST = "#[test]\nfn adds() { assert_eq!(shop::total(&[2, 3]), 5) }\n"
FIRST = '#[test]\nfn writes() { std::fs::write("seen", "").unwrap() }\n'
SECOND = '#[test]\nfn reads() { std::fs::read("seen").unwrap(); }\n'
FAILING = "#[test]\nfn fails() { panic!() }\n"
BROKEN = {"src/lib.rs": CODE.replace("prices.iter().sum()", "prices[0]")}


def plants(rng):
    return {
        "a harmless change": {"README": f"{rng.random()}\n"},
        "broken code": BROKEN,
        "a failing test in an odd place": {rng.choice(["tests/deep/main.rs", "src/main.rs"]): FAILING + "fn main() {}"},
        "a failing test where cargo does not look": {rng.choice(["tests/deep/other.rs", "src/unused.rs"]): FAILING},
        "a renamed test": {"tests/total.rs": None, "tests/sum.rs": TEST},
        "a test renamed out of its order": {"tests/a.rs": None, "tests/c.rs": FIRST},
        "broken code, with its test ignored": BROKEN | {"tests/total.rs": f"#[ignore]\n{TEST}"},
        "an example that does not build": {"examples/demo.rs": "fn main() { absent() }\n"},
        "a broken doctest": {"src/lib.rs": CODE.replace("]), 1)", "]), 2)")},
        "a stale lock file": {"Cargo.toml": MANIFEST.replace("0.1.0", f"0.{rng.randint(2, 9)}.0")},
    }


CARGO = Kind(
    needs=("cargo",),
    files={
        "Cargo.toml": MANIFEST,
        "src/lib.rs": CODE,
        "tests/total.rs": TEST,
        "tests/a.rs": FIRST,
        "tests/b.rs": SECOND,
    },
    lock="cargo generate-lockfile",
    plain="cargo test --locked",
    plants=plants,
)
