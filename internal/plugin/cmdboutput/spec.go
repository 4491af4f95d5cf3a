// Package cmdboutput is what is particular to the servicenow_cmdb output.
package cmdboutput

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/plugin/writeoutput"
)

const description = "Each message is one item, `{\"className\": …, \"values\": {…}}`, or a payload of up to 500, " +
	"`{\"items\": […], \"relations\": […], \"referenceItems\": […]}`. The instance's identification rules find each CI or create it, " +
	"and its reconciliation rules decide what this source may change. Many messages share a call. The user needs the role `itil` or `asset`." + `

A message is acknowledged only when the instance has confirmed each of its items and relations. One that the instance refuses, or only puts aside as partial, fails alone. An outage, a lock, a revoked role or a wrong data source holds the stream. A tombstone is rejected, since the API deletes nothing: retire the CI by its status instead.`

// Spec returns the output's config spec.
func Spec() *service.ConfigSpec {
	return service.NewConfigSpec().Stable().Categories("Services").
		Summary("Writes CIs and their relationships through the CMDB's Identification and Reconciliation API.").
		Description(description).
		Fields(connection.Fields()...).
		Field(service.NewStringField("data_source").
			Description("A choice of `cmdb_ci.discovery_source`. It is also the `source_name` of items that give a native key without one.").
			Example("ServiceNow")).
		Field(writeoutput.KeyField("the `source_native_key` of a message that is one item")).
		Fields(writeoutput.ReportFields()...).
		Fields(writeoutput.PacingFields()...).
		Example("Servers from an inventory", "Each server is found by its key in the inventory, or else by its serial number or name.", `
pipeline:
  processors:
    - mapping: |
        root.className = "cmdb_ci_linux_server"
        root.values = {"name": this.hostname, "serial_number": this.serial, "cpu_count": this.cpus}
        root.sys_object_source_info.source_native_key = this.id
output:
  servicenow_cmdb:
    url: acme
    auth:
      username: kafka
      password_file: /run/secrets/servicenow
    data_source: ServiceNow
`)
}
