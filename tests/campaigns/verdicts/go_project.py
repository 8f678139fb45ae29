"""A Go module."""

from tests.campaigns.verdicts.kind import Kind

MODULE = "module example.com/shop\n\ngo 1.19\n"
CODE = "package shop\n\nvar seen bool\n\nfunc Total(a, b int) int { return a + b }\n"
BROKEN = {"shop.go": CODE.replace("a + b", "a")}
EXAMPLE = 'package shop\n\nimport "fmt"\n\nfunc ExampleTotal() {\n\tfmt.Println(Total(1, 0))\n\t// Output: 1\n}\n'


def failing_if(condition, name, package="shop", imports=""):
    head = f'package {package}\n\nimport "testing"\n{imports}\n'
    return f"{head}func Test{name}(t *testing.T) {{\n\tif {condition} {{\n\t\tt.Fail()\n\t}}\n}}\n"


FILES = {
    "go.mod": MODULE,
    "shop.go": CODE,
    "total_test.go": failing_if("Total(2, 3) != 5", "Total"),
    "a_test.go": failing_if("seen = true; false", "First"),
    "b_test.go": failing_if("!seen", "Second"),
    "example_test.go": EXAMPLE,
    "tools/run_test.go": failing_if('exec.Command("sh", "run.sh").Run() != nil', "Run", "tools", 'import "os/exec"'),
    "tools/run.sh": "true\n",
}


def plants(rng):
    failing = failing_if("true", "It", "other")
    return {
        "a harmless change": {"README": f"{rng.random()}\n"},
        "broken code": BROKEN,
        "a failing test in an odd place": {rng.choice(["internal/a/b/x_test.go", "docs/x_test.go"]): failing},
        "a failing test where go does not look": {rng.choice(["testdata/x_test.go", "_old/x_test.go"]): failing},
        "a renamed test": {"total_test.go": None, "sum_test.go": FILES["total_test.go"]},
        "a test renamed out of its order": {"a_test.go": None, "c_test.go": FILES["a_test.go"]},
        "broken code, with its test tagged out": BROKEN
        | {"total_test.go": f"//go:build wip\n\n{FILES['total_test.go']}"},
        "broken at import": {"start.go": "package shop\n\nfunc init() { panic(1) }\n"},
        "a package with no test that does not build": {"tax/tax.go": "package tax\n\nvar rate int = absent\n"},
        "a broken example": {"example_test.go": EXAMPLE.replace("Output: 1", "Output: 2")},
        "a broken script that a test runs": {"tools/run.sh": "false\n"},
        "a stale go.mod": {
            "go.mod": f"{MODULE}\nreplace example.com/tax => ./rates\n",
            "rates/go.mod": MODULE.replace("shop", "tax"),
            "rates/tax.go": "package tax\n",
            "use.go": 'package shop\n\nimport _ "example.com/tax"\n',
        },
    }


# A cache of builds may serve each new clone, but not one of results.
GO = Kind(needs=("go",), files=FILES, lock="go mod tidy", plain="go clean -testcache && go test ./...", plants=plants)
