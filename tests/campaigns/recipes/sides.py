"""Two sides that change one project, and the recipes that merge them."""

import json
import os
import tomllib

from tests.campaigns.recipes.guide import RECIPES
from tests.campaigns.verdicts.kind import VARIABLES
from tests.support.project import PROJECT

PATH = os.pathsep.join([os.environ["PATH"], str(PROJECT / ".tools/mergiraf/bin")])


class Sides:
    def __init__(self, world, recipes, files, first="true", check="true", variables=None):
        """`first` is a command that completes the project."""
        self._world, self._recipes = world, recipes
        world.variables = VARIABLES | (variables or {})
        self._env = {"PATH": f"{world.bin}{os.pathsep}{PATH}"}
        policy = f"[checks.lint]\nrun = {json.dumps(check)}\n" + "".join(RECIPES[name] for name in recipes)
        self._remote = world.remote(policy, files)
        self.clone = self._remote.owner
        self._commit(first)
        self.clone.push()

    def change(self, ours, theirs):
        """Each is a command, or files. Ours is the target's side."""
        for name, change in (("theirs", theirs), ("ours", ours)):
            self.clone.branch(name)
            self._commit(change)
        return self

    def mend_by_hand(self):
        """Run the recipes in a plain `git merge`, and say whether all exited 0."""
        self.clone.git("merge", "--no-commit", "theirs", code=None)
        scripts = [tomllib.loads(RECIPES[name])["repairs"][name]["run"] for name in self._recipes]
        return all(self._run(script, code=None).returncode == 0 for script in scripts)

    def mend_in_the_queue(self):
        """Land their side, check that out, and name the repairs that it took."""
        self.clone.push()
        id = self.clone.submit("theirs")
        config = self._world.root / "sluiced.toml"
        config.write_text(f"pass_env = {json.dumps(list(self._world.variables))}")
        self._world.settle(self._remote, "--config", config, env=self._env)
        report = self.clone.status(id)
        assert report["state"] == "landed", report["reason"]
        self.clone.git("pull", "--quiet", "--ff-only", "origin", "main")
        return [repair["name"] for repair in report["repairs"]]

    def read(self, path):
        return (self.clone.path / path).read_text()

    def _commit(self, change):
        if isinstance(change, str):
            self._run(f"{change}\ngit add --all")
        self.clone.commit(None if isinstance(change, str) else change)

    def _run(self, script, code=0):
        done = self._world.run("sh", "-ec", script, cwd=self.clone.path, env=self._env, code=code)
        print(done.stdout, done.stderr)
        return done
