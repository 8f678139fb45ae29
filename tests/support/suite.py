"""Suites in shell that write JUnit XML. One has test files, and says for itself which of them each run was given."""

import json

_RUN = """\
echo "$@" >> {log}
echo '<testsuite>' > report.xml; code=0
for file; do
    sleep {each_s}; failure=
    if grep -rqxF "breaks $file" src 2>/dev/null || ! sh "$file"; then
        failure='<failure message="it is broken"/>'; code=1; echo "$file is broken"
    fi
    echo "<testcase name='test_it' classname='${{file%.sh}}' time='{each_s}'>$failure</testcase>" >> report.xml
done
echo '</testsuite>' >> report.xml; exit $code
"""


class Suite:
    def __init__(self, world, files=12, each_s=0.0):
        self._log, self._each_s = world.root / world.name("suite"), each_s
        self._log.touch()
        self.files = {self.file(number): "true\n" for number in range(files)}

    def file(self, number):
        return f"tests/test_{number:02}.sh"

    def breaking(self, number):
        """The text of a file under `src/` that breaks this test."""
        return f"breaks {self.file(number)}\n"

    def policy(self, image=None):
        run = _RUN.format(log="/dev/null" if image else self._log, each_s=self._each_s)
        keys = {"run": run, "split": ["tests/test_*.sh"], "report": "report.xml"} | ({"image": image} if image else {})
        return "[checks.tests]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())

    @property
    def runs(self):
        return [line.split() for line in self._log.read_text().splitlines()]


# Its tests are the lines of one file.
_LISTING = r"""(echo '<testsuite>'; sed 's|.*|<testcase name="&" file="names"/>|' names; echo '</testsuite>') > r.xml"""
LISTED = f'[checks.tests]\nrun = {json.dumps(_LISTING)}\nreport = "r.xml"\nguard_tests = true\n'


def names(count, *more):
    return {"names": "".join(f"{name}\n" for name in (*(f"case_{n * 7919:x}_of_many" for n in range(count)), *more))}
