package hermesio_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake/pki"
	"github.com/snconnect/snconnect/internal/hermes"
	"github.com/snconnect/snconnect/internal/plugin/hermesinput"
	"github.com/snconnect/snconnect/internal/plugin/hermesoutput"
)

// parse adds an inline keystore. Parsing opens no connection, so the hosts in these tests are only text.
func parse(t *testing.T, spec *service.ConfigSpec, fields string) *service.ParsedConfig {
	t.Helper()
	id := pki.NewCA("CA").Client("client")
	conf, err := spec.ParseYAML(fmt.Sprintf("{keystore: {pem: %q, key_pem: %q}, %s}", id.CertPEM(), id.KeyPEM(), fields), nil)
	require.NoError(t, err)
	return conf
}

func TestInstanceAloneGivesPortsGroupsAndTopics(t *testing.T) {
	in, err := hermesinput.Parse(parse(t, hermesinput.Spec(),
		"instance: acme, consumer_group: g, cluster_2: {consumer_group: snc.acme.old-4200}, topics: ['a, snc.acme.ns.b']"))
	require.NoError(t, err)
	out, err := hermesoutput.Parse(parse(t, hermesoutput.Spec(), "instance: acme, topic: a"))
	require.NoError(t, err)
	for first, e := range map[int]hermes.Endpoint{4000: out.Producer, 4100: in.Clusters[0], 4200: in.Clusters[1]} {
		require.Len(t, e.Addresses, 4)
		for i, address := range e.Addresses {
			assert.Equal(t, fmt.Sprint("acme.service-now.com:", first+i), address)
		}
	}
	assert.Equal(t, []string{"snc.acme.g", "snc.acme.old-4200"}, []string{in.Clusters[0].Group, in.Clusters[1].Group})
	assert.Equal(t, []string{"snc.acme.a", "snc.acme.ns.b"}, in.Topics)
	assert.Equal(t, "snc.acme.a", out.Topic)
}

func TestPortsTakeEachSpelling(t *testing.T) {
	for _, ports := range []string{"5000-5001", "'5000, 5001'", "[5000, 5001]", "['5000 - 5001']"} {
		out, err := hermesoutput.Parse(parse(t, hermesoutput.Spec(), "instance: acme, host: '::1', topic: a, ports: "+ports))
		require.NoError(t, err, ports)
		assert.Equal(t, []string{"[::1]:5000", "[::1]:5001"}, out.Producer.Addresses)
	}
}

func TestPatternsMatchWholeNamesOfThisInstanceOnly(t *testing.T) {
	in, err := hermesinput.Parse(parse(t, hermesinput.Spec(),
		`instance: acme, consumer_group: g, topic_patterns: ['.*logs', 'snc\.acme\.a|b'], exclude_patterns: ['node_logs']`))
	require.NoError(t, err)
	for topic, want := range map[string]bool{
		"snc.acme.sys_logs": true, "snc.acme.a": true, "snc.acme.b": true,
		"snc.acme.ab": false, "snc.acme.logs.old": false, "snc.acme.node_logs": false,
		"dca.snc.acme.sys_logs": false, "snc.acme2.sys_logs": false, "snc.acme.__logs": false,
	} {
		assert.Equal(t, want, in.Match(topic), topic)
	}
}

func TestHermesRulesAreAppliedBeforeConnecting(t *testing.T) {
	for fields, want := range map[string]string{
		"topic: snc.other.t":                         `start it with "snc.acme."`,
		"topic: SNC.ACME.t":                          "in lower case",
		"topic: " + strings.Repeat("t", 192):         "201 characters",
		"topic: 'a b'":                               "Kafka allows only",
		"topic: t, topic_map: {x: snc.other.y}":      "not this instance's",
		"topic: t, compression: snappy":              "one of lz4, gzip, none",
		"topic: t, max_message_bytes: 3MB":           "above 2MiB",
		"topic: t, create_topics: {partitions: 33}":  "from 0 to 32",
		"topic: t, ports: 4003-4000":                 "ports: cannot read",
		"topic: t, ports: 1-65535":                   "range of up to 64",
		"topic: t, ports: []":                        "ports is empty",
		"topic: t, host: 'example.com:4000'":         "ports go in ports",
		"topic: t, max_bytes_per_second: 'two megs'": "must be a size",
	} {
		_, err := hermesoutput.Parse(parse(t, hermesoutput.Spec(), "instance: acme, "+fields))
		assert.ErrorContains(t, err, want, fields)
	}
	for fields, want := range map[string]string{
		"topics: [t]":       "consumer_group is empty",
		"consumer_group: g": "nothing to read",
		"consumer_group: snc.other.g, topics: [t]":                 "not this instance's",
		"consumer_group: g, topic_patterns: ['*']":                 "not a regular expression",
		"consumer_group: g, topics: [t], cluster_2: {ports: 4100}": "share a port",
	} {
		_, err := hermesinput.Parse(parse(t, hermesinput.Spec(), "instance: acme, "+fields))
		assert.ErrorContains(t, err, want, fields)
	}
	conf, err := hermesoutput.Spec().ParseYAML("{instance: acme, topic: t}", nil)
	require.NoError(t, err)
	_, err = hermesoutput.Parse(conf)
	assert.ErrorContains(t, err, "needs a client certificate")
}
