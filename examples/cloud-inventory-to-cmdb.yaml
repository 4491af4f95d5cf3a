# Keeps the CMDB in step with a cloud inventory. Each record is one virtual machine, keyed by its id:
#
#   {"id": "i-0a1b", "name": "web-1", "region": "eu-west-1", "state": "running", "cpus": 4, "memory_mb": 16384,
#    "guest": {"hostname": "web1", "os": "Linux Ubuntu", "ip": "10.0.0.7"}}
#
# It becomes the machine, its datacenter, the server that runs in it if there is a guest, and their relationships.
# A tombstone retires the machine.
#
#   SERVICENOW_URL=acme SERVICENOW_USERNAME=kafka SERVICENOW_PASSWORD=... KAFKA_BROKERS=localhost:9092 \
#     snconnect run cloud-inventory-to-cmdb.yaml
#
# `snconnect preview` on this file asks the instance what it would do, which shows whether its rules accept these classes.

input:
  kafka_franz:
    seed_brokers: &brokers ['${KAFKA_BROKERS}']
    topics: ['${KAFKA_TOPIC:inventory}']
    consumer_group: '${KAFKA_CONSUMER_GROUP:inventory-to-cmdb}'

pipeline:
  processors:
    - switch:
        - check: content().length() == 0
          processors:
            - mapping: |
                root.className = "cmdb_ci_vm_instance"
                root.values = {"object_id": @kafka_key, "state": "terminated", "operational_status": 6}
                root.sys_object_source_info.source_native_key = @kafka_key
        - processors:
            - mapping: |
                let id = this.id.not_null().string().not_empty()
                let machine = {
                  "className": "cmdb_ci_vm_instance",
                  "internal_id": "machine",
                  "values": {
                    "name": this.name, "object_id": $id, "cpus": this.cpus, "memory": this.memory_mb,
                    "state": if this.state == "running" { "on" } else { "off" }, "operational_status": 1
                  },
                  "sys_object_source_info": {"source_native_key": $id}
                }
                # Every machine of a region says the same of it, so they can share a call.
                let datacenter = {
                  "className": "cmdb_ci_logical_datacenter",
                  "internal_id": "datacenter",
                  "values": {"name": this.region.not_empty(), "object_id": this.region, "region": this.region},
                  "sys_object_source_info": {"source_native_key": "region/" + this.region}
                }
                root.items = [$machine, $datacenter]
                root.relations = [{"parent_id": "machine", "child_id": "datacenter", "type": "Hosted on::Hosts"}]

                if this.guest != null {
                  root.items = root.items.append({
                    "className": "cmdb_ci_server",
                    "internal_id": "guest",
                    "values": {"name": this.guest.hostname, "os": this.guest.os, "ip_address": this.guest.ip},
                    # Discovery may know the server as a Linux or Windows one, and knows better.
                    "settings": {"updateWithoutDowngrade": true},
                    "sys_object_source_info": {"source_native_key": "guest/" + $id}
                  })
                  root.relations = root.relations.append(
                    {"parent_id": "guest", "child_id": "machine", "type": "Virtualized by::Virtualizes"})
                }

output:
  servicenow_cmdb:
    url: '${SERVICENOW_URL}'
    auth:
      username: |-
        ${SERVICENOW_USERNAME}
      password: |-
        ${SERVICENOW_PASSWORD}
    # Add a choice of your own to cmdb_ci.discovery_source, so that reconciliation rules can tell this source from others.
    data_source: '${SERVICENOW_DATA_SOURCE:ServiceNow}'
    error_output: dead_letters

output_resources:
  - label: dead_letters
    kafka_franz:
      seed_brokers: *brokers
      topic: '${KAFKA_DEAD_LETTER_TOPIC:inventory.dead_letter}'
      key: '${! @kafka_key }'
      create_topics:
        enabled: true
