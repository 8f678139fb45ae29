"""A child process whose end is noticed at once.

Given a timeout, `Popen.wait` sleeps between looks, which adds half again to a short git call.
"""

import os
import select
import subprocess
from contextlib import suppress


class Child(subprocess.Popen[bytes]):
    def wait(self, timeout: float | None = None) -> int:
        if timeout is not None and self.poll() is None:
            # An old kernel, a sandbox or a build of Python may have no pidfd, which leaves the sleeping.
            with suppress(OSError, AttributeError):
                if not _ends(self.pid, timeout):
                    raise subprocess.TimeoutExpired(self.args, timeout)
                timeout = None
        return super().wait(timeout)


def _ends(pid: int, within_s: float) -> bool:
    handle = os.pidfd_open(pid)
    try:
        poller = select.poll()
        poller.register(handle, select.POLLIN)
        return bool(poller.poll(max(0.0, within_s) * 1000))
    finally:
        os.close(handle)
