"""Reads, writes, deletes and batches with PySNC against `snconnect fake`, and prints what it saw."""

import json
import os
import sys

from pysnc import ServiceNowClient
from pysnc.auth import ServiceNowClientCredentialsFlow, ServiceNowPasswordGrantFlow

user = os.environ["SERVICENOW_USERNAME"], os.environ["SERVICENOW_PASSWORD"]
application = "fake-client", "fake-client-secret"
logins = {
    "basic": user,
    "password": ServiceNowPasswordGrantFlow(*user, *application),
    "client_credentials": ServiceNowClientCredentialsFlow(*application),
}
client = ServiceNowClient(os.environ["SERVICENOW_URL"], logins[sys.argv[1]])


def incidents(description=None):
    found = client.GlideRecord("incident", batch_size=10)
    if description:
        found.add_query("short_description", description)
    found.query()
    return found


def create(description):
    record = client.GlideRecord("incident")
    record.initialize()
    record.short_description = description
    return str(record.insert())


def get(sys_id):
    record = client.GlideRecord("incident")
    return record if record.get(sys_id) else None


seen = {"read": len({row.get_value("sys_id") for row in incidents()})}

sys_id = create("first")
record = get(sys_id)
seen["created"] = record.get_value("short_description")
record.short_description = "second"
record.update()
seen["updated"] = get(sys_id).get_value("short_description")
record.delete()
seen["deleted"] = get(sys_id) is None

# update_multiple and delete_multiple go through the Batch API.
for _ in range(3):
    create("many")
many = incidents("many")
for row in many:
    row.short_description = "changed"
many.update_multiple()
seen["batch_updated"] = len(incidents("changed"))
incidents("changed").delete_multiple()
seen["batch_left"] = len(incidents("changed"))

print(json.dumps(seen))
