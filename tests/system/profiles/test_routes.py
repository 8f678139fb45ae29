"""The routes for records, as any HTTP client sees them."""

import httpx2
import pytest

from tests.support.deployments import TOKEN, start_server
from tests.support.waiting import until

pytestmark = pytest.mark.long


def test_a_write_needs_the_version_that_it_follows(world):
    remote = world.remote(None)
    server = start_server(world, remote)
    base, body = f"{server.url}/api/repos/{remote.path.stem}/", {"files": {"a": "MQ=="}}
    with httpx2.Client(base_url=base, headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False) as http:

        def put(headers, json=body):
            return http.put("records/x", headers=headers, json=json).status_code

        until(lambda: http.get("records").is_success)
        assert (http.get("records/x").status_code, put({}), put({"If-Match": "*"})) == (404, 428, 428)
        assert [put({"If-None-Match": "*"}) for _ in range(2)] == [200, 412]
        read = http.get("records/x")
        lease = {"If-Match": read.headers["etag"]}
        assert read.json()["files"] == body["files"]
        assert put(lease | {"Authorization": "Bearer wrong"}) == 401
        assert put(lease | {"Sluice-Marker": "of-other-records"}) == 412
        assert [put(lease, json) for json in ({"files": {"../a": ""}}, {"files": {"a": 1}}, [])] == [400] * 3
        assert [put(lease) for _ in range(2)] == [200, 412]
