package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/tests/harness"
)

func migrateText(t *testing.T, config string) harness.Result {
	return harness.Run(t, harness.Command{Args: []string{"migrate", "-"}, Stdin: config})
}

const migrateSourceClass = "io.confluent.connect.servicenow.ServiceNowSourceConnector"

func TestAKubernetesResourceMigratesAsItsConfigDoes(t *testing.T) {
	t.Parallel()
	want := migrateText(t, "batch.max.rows=500\nkafka.topic=rows\nservicenow.since=2024-01-02\nservicenow.table=incident\n"+
		"servicenow.url=acme\nname=old\nconnector.class="+migrateSourceClass)
	assert.Zero(t, want.Code, want.Output)
	const config = `
    servicenow.url: https://acme.service-now.com  # production
    servicenow.table: "incident"
    servicenow.since: 2024-01-02
    kafka.topic: rows
    batch.max.rows: 500
`
	for _, resource := range []string{
		"apiVersion: kafka.strimzi.io/v1beta2\nkind: KafkaConnector\nmetadata: {name: old}\nspec:\n  class: CLASS\n  tasksMax: 1\n  config:" + config,
		"apiVersion: v1\nkind: Secret\n---\napiVersion: platform.confluent.io/v1beta1\nkind: Connector\nmetadata: {name: other}\n" +
			"spec:\n  name: old\n  class: CLASS\n  taskMax: 1\n  configs:" + config + "---\n",
		`{"apiVersion":"v1","kind":"List","items":[{"kind":"KafkaConnector","metadata":{"name":"old"},"spec":{"class":"CLASS","config":
		{"servicenow.url":"acme","servicenow.table":"incident","servicenow.since":"2024-01-02","kafka.topic":"rows","batch.max.rows":500}}}]}`,
	} {
		assert.Equal(t, want.Stdout, migrateText(t, strings.Replace(resource, "CLASS", migrateSourceClass, 1)).Stdout, resource)
	}
}

func TestMigrateFollowsConfluentsOwnDefaultsAndKeys(t *testing.T) {
	t.Parallel()
	const login = "name=old\nservicenow.url=acme\n"
	for config, wanted := range map[string][]string{
		"connector.class=" + migrateSourceClass + "\nservicenow.table=incident\nkafka.topic=rows\n" +
			"proxy.url=proxy:3128\nproxy.user=edge\nproxy.password=hunter2": {"poll_interval: 30s", "${SERVICENOW_PROXY_URL}"},
		"connector.class=ServiceNowSourceV2\ntable1.name=incident\ntable1.topic=rows\ndatapreview.schemas.enable=false\n" +
			"oauth2.client.id=a\noauth2.jwt.enabled=false\noauth2.jwt.keystore.password=hunter2\noauth2.client.header.separator=|\n" +
			"auto.restart.on.user.error=true\nvalue.converter.decimal.format=BASE64": {"format: json_schema"},
		"connector.class=ServiceNowSink\nservicenow.table=incident\ntopics=in\ninput.data.format=JSON\n" +
			"consumer.override.group.id=connect-lcc-1": {"success-lcc-1", "error-lcc-1", "dlq-lcc-1"},
		"connector.class=" + migrateSourceClass + "\nservicenow.table=incident\nkafka.topic=rows\nproducer.override.security.protocol=SSL\n" +
			"producer.override.ssl.truststore.location=/etc/pki/cacerts": {"names Java's cacerts"},
	} {
		result := migrateText(t, login+config)
		assert.Zero(t, result.Code, result.Stderr)
		assert.NotContains(t, result.Output, "hunter2")
		for _, want := range wanted {
			assert.Contains(t, result.Stdout, want)
		}
	}
}

func TestMigrateSaysWhatItCannotTake(t *testing.T) {
	t.Parallel()
	var properties, resource strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&properties, "k%d=1\n", i)
		fmt.Fprintf(&resource, "k%d: 1\n", i)
	}
	for config, want := range map[string]string{
		"connector.class=com.ibm.ingestion.connect.servicenow.ServiceNowSourceConnector\ntable.whitelist=case": "IBM's",
		"connector.class=org.apache.camel.kafkaconnector.servicenow.CamelServicenowSinkConnector":              "CamelServicenowSinkConnector, is not one of",
		"apiVersion: v1\nkind: Connector\nspec:\n  configs: hunter2\n":                                         "line 4 is not valid",
		"apiVersion: v1\nkind: Deployment\n":                                                                   "no Kubernetes resource of kind",
		properties.String():                                                                                    "limit of 5000 keys",
		"apiVersion: v1\n" + resource.String():                                                                 "limit of 5000 keys",
	} {
		result := migrateText(t, config)
		assert.Equal(t, 1, result.Code)
		assert.Contains(t, result.Stderr, want)
		assert.NotContains(t, result.Output, "hunter2")
	}
}
