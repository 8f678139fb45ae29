"""The team's CI. On Gitea it is the real Actions server with a stand-in for its runner; elsewhere all is a stand-in.

Either way the `run` steps of a real workflow file are given to `sh`, in a copy of the commit's tree.
"""

import base64
import subprocess
import tempfile
import threading
from datetime import UTC, datetime

import httpx2
import yaml

WORKFLOW = ".github/workflows/ci.yml"
REPORTERS = {"gitea": "gitea-actions", "github": "github-actions", "gitlab": "ci"}


def runner_for(project):
    return (GiteaRunner if project.kind == "gitea" else StandInCi)(project)


def status_name(kind, job):
    return f"ci / {job} (push)" if kind == "gitea" else job


class Runner:
    """It takes one job at a time, while `going` is set. `ran` has the branch and the name of each."""

    def __init__(self, project):
        self.project, self.ran, self.going = project, [], threading.Event()
        self._stopped, self._thread = threading.Event(), threading.Thread(target=self._serve)
        self.going.set()

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._thread.join()

    def run(self, branch, commit, name, job):
        """Whether it passed, and its output."""
        self.ran.append((branch, name))
        checkout = f"git --git-dir={self.project.remote.path} archive {commit} | tar x"
        script = "\n".join([checkout, *(step["run"] for step in job["steps"] if "run" in step)])
        with tempfile.TemporaryDirectory(dir=self.project.world.root) as folder:
            done = subprocess.run(["sh", "-ec", script], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        return not done.returncode, done.stdout.decode()

    def _serve(self):
        while not self._stopped.is_set():
            if not self.work():
                self._stopped.wait(0.1)


class GiteaRunner(Runner):
    def __enter__(self):
        service = f"{self.project.site}/api/actions/runner.v1.RunnerService/"
        self._http = httpx2.Client(base_url=service, timeout=60, trust_env=False, verify=False)
        token = self.project.call("POST", "actions/runners/registration-token")["token"]
        runner = self._call("Register", name="stand-in", token=token, labels=["host"])["runner"]
        self._http.headers.update({"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]})
        return super().__enter__()

    def work(self):
        if not (task := self.going.is_set() and self._call("FetchTask").get("task")):
            return False
        (job,) = yaml.safe_load(base64.b64decode(task["workflowPayload"]))["jobs"].values()
        passed, output = self.run(task["context"]["ref_name"], task["context"]["sha"], job["name"], job)
        now = datetime.now(UTC).isoformat()
        rows = [{"time": now, "content": line} for line in output.splitlines() or [""]]
        self._call("UpdateLog", taskId=task["id"], index=0, rows=rows, noMore=True)
        result = "RESULT_SUCCESS" if passed else "RESULT_FAILURE"
        self._call("UpdateTask", state={"id": task["id"], "result": result, "stoppedAt": now})
        return True

    def _call(self, method, /, **body):
        reply = self._http.post(method, json=body)
        return reply.json() if reply.is_success else {}


class StandInCi(Runner):
    """As on GitHub, a job is not reported until those before it have ended."""

    def __init__(self, project):
        super().__init__(project)
        self._due = []

    def work(self):
        model = self.project.model
        for branch, commit in self.project.tips().items():
            if branch.startswith("sluice-ci/") and commit not in model.workflows:
                show = ["git", "show", f"{commit}:{WORKFLOW}"]
                jobs = yaml.safe_load(subprocess.check_output(show, cwd=self.project.remote.path))["jobs"]
                self._due.append((model.begin_workflow(commit, branch), commit, jobs))
                model.status(commit, next(iter(jobs)), "queued", "ci")
        if not (self._due and self.going.is_set()):
            return False
        workflow, commit, jobs = self._due.pop(0)
        passed = True
        for name, job in jobs.items():
            if workflow.is_cancelled or not passed:
                model.status(commit, name, "cancelled" if workflow.is_cancelled else "skipped", "ci")
                continue
            id = model.status(commit, name, "pending", "ci")
            passed, model.logs[id] = self.run(workflow.ref, commit, name, job)
            model.statuses[commit][-1].state = "success" if passed else "failure"
        workflow.is_over = True
        return True
