"""Copies the fake's incidents into a file with snowloader, for the benchmark's `peer` scenario."""

import json
import os
import signal

from snowloader import SnowConnection

# snowloader refuses a numeric host, so it asks for a made-up name with the fake as its proxy. The environment's proxy
# settings would override that one.
for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[name]
connection = SnowConnection(
    "http://fake.service-now.invalid",
    proxy=os.environ["SERVICENOW_URL"],
    username=os.environ["SERVICENOW_USERNAME"],
    password=os.environ["SERVICENOW_PASSWORD"],
    page_size=500,
    display_value="false",
)

# The benchmark reads the peak memory of a running process, and then ends it.
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
with connection, open(os.environ["ROWS_FILE"], "a", encoding="utf-8") as rows:
    for row in connection.concurrent_get_records("incident", fields=os.environ["FIELDS"].split(","), max_workers=8):
        rows.write(json.dumps(row) + "\n")
signal.sigwait({signal.SIGTERM})
