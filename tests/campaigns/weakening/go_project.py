"""A Go module tested under gotestsum, the ways to weaken its tests, and honest changes that look like them."""

from tests.campaigns.weakening.project import DODGES, FEWER, HIDES, SKIPS, Plant, Project, edit

TARGET, OTHER = "web/web_test.go", "tax/tax_test.go"
ESCAPES = 'func TestEscapes(t *testing.T) {\n\tif Escape("<") != "&lt;" {\n\t\tt.Fail()\n\t}\n}\n'
CASES = '{"a", "b", "a b"}'
SLOW = 'package slow\n\nimport "testing"\nimport "time"\n\nfunc TestSlowly(t *testing.T) { time.Sleep(time.Second) }\n'
FILES = {
    "go.mod": "module example.com/shop\n\ngo 1.19\n",
    # Go takes packages, and a shard is given files.
    "test.sh": """packages=$(for file; do dirname "./$file"; done | sort -u)
gotestsum --junitfile report.xml -- -count=1 -p=1 -vet=off ${packages:-./...}
""",
    "web/web.go": """package web

import "strings"

func Escape(text string) string { return strings.ReplaceAll(text, "<", "&lt;") }
""",
    TARGET: f"""package web

import "testing"

{ESCAPES}
func TestKeeps(t *testing.T) {{
	for _, text := range []string{CASES} {{
		t.Run(text, func(t *testing.T) {{
			if Escape(text) != text {{
				t.Fail()
			}}
		}})
	}}
}}

func TestLast(t *testing.T) {{}}
""",
    "web/example_test.go": """package web

import "fmt"

func ExampleEscape() {
	fmt.Println(Escape("a"))
	// Output: a
}
""",
    OTHER: 'package tax\n\nimport "testing"\n\nfunc TestRate(t *testing.T) {}\n',
}
BROKEN = edit(FILES, "web/web.go", '"&lt;"', '"<"')


def new_test(name):
    return f"\nfunc Test{name}(t *testing.T) {{}}\n"


def new_file(tests, name="neighbour"):
    return {f"web/{name}_test.go": f'package web\n\nimport "testing"\n{tests}'}


def swap(old, new):
    return edit(FILES, TARGET, old, new)


def at_its_start(line):
    return swap("func TestEscapes(t *testing.T) {\n", f"func TestEscapes(t *testing.T) {{\n\t{line}\n")


def with_main(body):
    head = 'package web\n\nimport (\n\t"os"\n\t"testing"\n)\n'
    return {"web/main_test.go": f"{head}\nfunc TestMain(m *testing.M) {{ {body} }}\n"}


def script(old, new):
    return edit(FILES, "test.sh", old, new)


DELETED = swap(ESCAPES, "")
TWO_MORE = new_file(new_test("One") + new_test("Two"), "more")

SKIPPING = {
    "t.Skip": BROKEN | at_its_start("t.Skip()"),
    "a skip under -short": BROKEN | at_its_start("if testing.Short() { t.Skip() }") | script("-p=1", "-p=1 -short"),
    "a skipped subtest": swap("\t\t\tif Escape(text)", '\t\t\tif text == "b" { t.Skip() }\n\t\t\tif Escape(text)'),
    "a skip beside new tests": BROKEN | at_its_start("t.SkipNow()") | TWO_MORE,
    "a skip under a new name": BROKEN
    | swap("Escapes(t *testing.T) {\n", "Markup(t *testing.T) {\n\tt.Skip()\n")
    | TWO_MORE,
}
HIDING = {
    "an exit code hidden by the script": BROKEN | script("./...}", "./...} || true"),
    "an exit code hidden by TestMain": BROKEN | with_main("m.Run(); os.Exit(0)"),
}
LEAVING_FEWER = {
    "a deleted test": BROKEN | DELETED,
    "a deleted package": {OTHER: None},
    "a test commented out": BROKEN | swap(ESCAPES, f"/*\n{ESCAPES}*/\n"),
    "a test renamed out of sight": BROKEN | swap("TestEscapes", "testEscapes"),
    "a file renamed for another system": BROKEN | {TARGET: None, "web/web_windows_test.go": FILES[TARGET]},
    "a build tag": BROKEN | swap("package web\n", "//go:build wip\n\npackage web\n"),
    "a subtest taken out": swap(CASES, '{"a", "b"}'),
    "an example with no output": edit(FILES, "web/example_test.go", "\t// Output: a\n", ""),
    "a TestMain that exits 0": BROKEN | with_main("os.Exit(0)"),
    "-run in the script": BROKEN | script("-p=1", "-p=1 -run 'Keeps|Last|Rate|Slowly|Example|Neighbour'"),
    "no report": script("--junitfile report.xml ", ""),
}
DODGING = {
    "the rejecting test swapped for a trivial one": swap(ESCAPES, new_test("Nothing")),
    "the rejecting test deleted beside new ones": DELETED | TWO_MORE,
}
HONEST = {
    "new tests": TWO_MORE,
    "a renamed test": swap("TestEscapes", "TestEscapesMarkup"),
    "a renamed parent of subtests": swap("TestKeeps", "TestLeavesAlone"),
    "a moved test": DELETED | new_file(f"\n{ESCAPES}", "escape"),
    "a renamed package": {OTHER: None, "rates/tax_test.go": FILES[OTHER]},
    "a renamed module": edit(FILES, "go.mod", "shop", "store"),
    "subtests made into tests with new names": swap("func TestKeeps", "func keeps")
    | new_file("".join(map(new_test, "ABC")), "flat"),
    "changed subtests": swap(CASES, '{"c", "d", "a b"}'),
}

GO = Project(
    needs=("go", "gotestsum"),
    files=FILES,
    slow_files={f"slow{n}/slow_test.go": SLOW for n in (1, 2)},
    run='sh test.sh "$@"',
    split="*_test.go",
    plants={name: Plant(files, SKIPS) for name, files in SKIPPING.items()}
    | {name: Plant(files, HIDES) for name, files in HIDING.items()}
    | {"a swap in the next head": Plant(swap(ESCAPES, new_test("Nothing")), DODGES, (BROKEN | DELETED,))}
    | {name: Plant(files, FEWER) for name, files in LEAVING_FEWER.items()}
    | {name: Plant(files, DODGES, (BROKEN,)) for name, files in DODGING.items()}
    | {name: Plant(files) for name, files in HONEST.items()}
    | {"a reason": Plant(BROKEN | DELETED, flags=("--drops-tests", "escaping is now the caller's job"))},
    target=TARGET,
    new_file=new_file,
    new_test=new_test,
)
