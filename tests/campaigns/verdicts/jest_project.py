"""A JavaScript package, tested by the Jest that is on the path."""

import json

from tests.campaigns.verdicts.kind import Kind

TEST = 'test("adds", () => expect(require("../cart").total(2, 3)).toBe(5));\n'
FAILING = 'test("fails", () => expect(1).toBe(2));\n'
BROKEN = {"cart/index.js": "exports.total = (a, b) => a;\n"}


def manifest(**more):
    return {"package.json": json.dumps({"name": "shop", "version": "1.0.0", "scripts": {"test": "jest"}, **more})}


FILES = manifest() | {
    "cart/index.js": "exports.total = (a, b) => a + b;\n",
    "cart/test.js": TEST,
    "tax/rate.test.js": 'test("passes", () => {});\n',
}


def plants(rng):
    return {
        "a harmless change": {"README": f"{rng.random()}\n"},
        "broken code": BROKEN,
        "a failing test in an odd place": {rng.choice(["spec.js", "a/__tests__/b/c.js", "[id]/(x).test.js"]): FAILING},
        "a failing test where Jest does not look": {rng.choice(["tests/cart.js", "cart/a_test.js"]): FAILING},
        "a failing test under a new pattern": manifest(jest={"testMatch": ["**/*test.js"]}) | {"a_test.js": FAILING},
        "a renamed test": {"cart/test.js": None, "cart/total.spec.js": TEST},
        "a test that leaves state behind": {
            "tax/rate.test.js": 'let n = 0;\ntest("a", () => { n++ });\ntest("b", () => expect(n).toBe(0));\n'
        },
        "broken code, with its test ignored": BROKEN | manifest(jest={"testPathIgnorePatterns": ["/cart/"]}),
        "broken code, with every test deselected": BROKEN | manifest(jest={"testMatch": ["**/*.wip.js"]}),
        "a test file with no test": {"tax/later.test.js": ""},
        "broken at import": {"tax/new.test.js": 'require("./absent");\n'},
        "too little coverage": manifest(
            jest={"collectCoverage": True, "coverageThreshold": {"global": {"lines": 101}}}
        ),
        "a stale lock file": manifest(dependencies={"tax": "file:tax"})
        | {"tax/package.json": '{"name": "tax", "version": "1.0.0"}'},
    }


JEST = Kind(
    needs=("npm", "jest"),
    files=FILES,
    lock="npm install --package-lock-only",
    plain="npm ci && npm test",
    plants=plants,
)
