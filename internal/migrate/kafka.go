package migrate

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/kafka"
)

// client is the settings of one of Java's Kafka clients, which may stand under several prefixes. The first prefix wins.
type client struct {
	m        *migration
	prefixes []string
	// variable begins the names of its environment variables.
	variable string
	// brokersKey, if set, is a further spelling of bootstrap.servers.
	brokersKey string
}

func (m *migration) client(variable string, prefixes ...string) client {
	return client{m: m, prefixes: prefixes, variable: variable}
}

func (c client) keys(names ...string) (keys []string) {
	for _, prefix := range c.prefixes {
		for _, name := range names {
			keys = append(keys, prefix+name)
		}
	}
	return keys
}

func (c client) key(name string) string { return c.m.pick(c.keys(name)...) }

// connection returns the fields that reach the cluster. What the config leaves to the worker comes from variables.
func (c client) connection() object {
	protocol := c.m.choice(c.key("security.protocol"), "tls and sasl", "", "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	if c.m.hosted {
		protocol = "SASL_SSL"
	}
	anchor, brokers := strings.ToLower(c.variable), c.brokers()
	tls, keystore, truststore := c.security(protocol)
	return object{
		{"seed_brokers", shared{anchor + "_brokers", brokers}},
		{"client_id", optional(c.m.text(c.key("client.id"), "client_id"))},
		{"tls", shared{anchor + "_tls", tls}},
		{"keystore", keystore},
		{"truststore", truststore},
		{"sasl", shared{anchor + "_sasl", c.sasl(protocol)}},
	}
}

func (c client) brokers() node {
	key, name := c.m.pick(append(c.keys("bootstrap.servers"), cmp.Or(c.brokersKey, "kafka.endpoint"))...), c.variable+"_BROKERS"
	if c.m.peek(key) == "" {
		return sequence{expression(c.m.env.required(name, "the brokers that the Connect worker used, as host:port"))}
	}
	return sequence{c.m.address(key, "seed_brokers", name)}
}

var certificateBlock = regexp.MustCompile(`-----BEGIN CERTIFICATE-----((?:[A-Za-z0-9+/=\s]|\\[nr])+)-----END CERTIFICATE-----`)

// certificates copies the certificates, which are public, out of inline PEM. A key among them stays behind.
func (m *migration) certificates(key, target string) node {
	value := m.claim(key, target)
	var lines []string
	for _, match := range certificateBlock.FindAllStringSubmatch(value, -1) {
		body := strings.Fields(strings.NewReplacer(`\n`, " ", `\r`, " ").Replace(match[1]))
		lines = slices.Concat(lines, []string{"-----BEGIN CERTIFICATE-----"}, body, []string{"-----END CERTIFICATE-----"})
	}
	if value != "" && lines == nil {
		m.flag(key, "it holds no PEM certificate; put the certificates in "+target)
	}
	return when(lines != nil, block(strings.Join(lines, "\n")))
}

func (c client) sasl(protocol string) node {
	if protocol == "PLAINTEXT" || protocol == "SSL" {
		c.m.drop("the connection has no SASL", c.keys("sasl.*")...)
		return nil
	}
	user, password := c.variable+"_USERNAME", c.variable+"_PASSWORD"
	jaasKey := c.key("sasl.jaas.config")
	jaas := c.m.claim(jaasKey, "the variables "+user+" and "+password)
	mechanism := c.m.choice(c.key("sasl.mechanism"), "sasl", "", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "AWS_MSK_IAM")
	if mechanism == "" && (c.m.hosted || strings.Contains(jaas, "PlainLoginModule")) {
		mechanism = "PLAIN"
	}
	userIs, passwordIs := "the username in "+jaasKey, "the password in "+jaasKey
	switch {
	case mechanism == "AWS_MSK_IAM":
		c.m.expect(c.key("sasl.client.callback.handler.class"), "MSK IAM is built in", "set sasl.aws to match it",
			"software.amazon.msk.auth.iam.IAMClientCallbackHandler")
		c.m.notes.check("MSK IAM uses the default AWS credentials. A role or profile in the JAAS line goes under sasl.aws.")
		return sequence{object{{"mechanism", text(mechanism)}}}
	case c.m.hosted:
		userIs, passwordIs = "the Kafka API key; create one if the connector used a service account", "its secret"
		c.m.claim("kafka.api.key", "the variable "+user)
		c.m.claim("kafka.api.secret", "the variable "+password)
	case jaas == "" && mechanism == "" && protocol == "":
		return sequence{object{
			{"mechanism", expression(c.m.env.defaulted(c.variable+"_SASL_MECHANISM", "none", "PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, if the brokers use SASL"))},
			{"username", block(c.m.env.defaulted(user, "", "the SASL user"))},
			{"password", block(c.m.env.defaulted(password, "", "its password"))},
		}}
	case jaas == "":
		userIs, passwordIs = "the SASL user that the Connect worker used", "its password"
	}
	named := text(mechanism)
	if mechanism == "" {
		named = expression(c.m.env.required(c.variable+"_SASL_MECHANISM", "PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512"))
	}
	return sequence{object{
		{"mechanism", named}, {"username", block(c.m.env.required(user, userIs))}, {"password", block(c.m.env.required(password, passwordIs))},
	}}
}

// producing returns the fields of a kafka_franz output that producer settings decide.
func (c client) producing() object {
	c.m.drop("every write waits for all replicas, and is idempotent", c.keys("acks", "enable.idempotence")...)
	largest := c.m.number(c.key("max.request.size"), "max_message_bytes", 0, 1024)
	return object{
		{"compression", optional(c.m.choice(c.key("compression.type"), "compression", "", "none", "gzip", "snappy", "lz4", "zstd"))},
		{"max_message_bytes", when(largest > 0, integer(largest)+"B")},
	}
}

// consuming returns the fields that both Kafka inputs share. start is where a group without offsets begins, if not empty.
// limitKeys are further spellings of max.poll.records.
func (c client) consuming(start string, limitKeys ...string) object {
	reset := c.key("auto.offset.reset")
	if start == "" {
		start = c.m.choice(reset, "start_offset", "earliest", "latest")
	}
	c.m.drop("--start-from takes precedence", reset)
	limit := c.m.number(c.m.pick(append(c.keys("max.poll.records"), limitKeys...)...), "checkpoint_limit", 0, 1)
	session := c.key("session.timeout.ms")
	return object{
		{"start_offset", commented{"Only for a partition in which the group has no offset.", text(start)}},
		{"checkpoint_limit", when(limit > 0, integer(limit))},
		{"session_timeout", when(c.m.has(session), duration(c.m.millis(session, "session_timeout", 45000)))},
	}
}

func (c client) isolation() field {
	const target = "transaction_isolation_level"
	return field{target, text(c.m.choice(c.key("isolation.level"), target, "read_uncommitted", "read_committed"))}
}

// accountForRest deals with the client's remaining keys.
func (c client) accountForRest() {
	c.m.drop("it tunes Java's client, and changes no record", c.keys(
		"linger.ms", "batch.size", "buffer.memory", "retries", "retry.backoff.*", "reconnect.backoff.*", "request.timeout.ms",
		"delivery.timeout.ms", "max.block.ms", "max.in.flight.requests.per.connection", "metadata.max.*", "connections.max.idle.ms",
		"send.buffer.bytes", "receive.buffer.bytes", "client.dns.lookup", "default.api.timeout.ms", "socket.connection.*", "fetch.*",
		"max.partition.fetch.bytes", "heartbeat.interval.ms", "check.crcs", "partition.assignment.strategy", "client.rack")...)
	c.m.drop("a slow write does not put the consumer out of its group", c.keys("max.poll.interval.ms")...)
	c.m.drop("TLS is 1.2 or later", c.keys("ssl.protocol", "ssl.enabled.protocols")...)
	c.m.drop("a broker's name is always checked against its certificate", c.keys("ssl.endpoint.identification.algorithm")...)
	c.m.flagUnclaimed("this Kafka client setting has no counterpart here; find out whether it matters", c.keys("*")...)
}

// topic reads the name of a topic.
func (m *migration) topic(key, target string) string {
	name := m.text(key, target)
	if strings.Contains(name, "${connector}") {
		name = strings.ReplaceAll(name, "${connector}", cmp.Or(m.cloudID(), m.name, m.safeName()))
		if m.name == "" && m.cloudID() == "" {
			m.flag(key, "it is made from the connector's name, which the config lacks; correct "+target)
		}
	}
	if name != "" && kafka.CheckTopicName(name) != nil {
		m.flag(key, "it is not a name that Kafka allows for a topic; correct "+target)
	}
	return name
}

// cloudID is what ${connector} stands for on Confluent Cloud. Only the name of a sink's consumer group shows it.
func (m *migration) cloudID() string {
	id, found := strings.CutPrefix(m.peek("consumer.override.group.id"), "connect-")
	if !m.hosted || !found {
		return ""
	}
	return id
}

// newTopics returns create_topics, from the keys partitions and replication.factor under a prefix.
func (m *migration) newTopics(prefix string) field {
	partitions := m.number(prefix+"partitions", "create_topics.partitions", 0, -1)
	replicas := m.number(prefix+"replication.factor", "create_topics.replication_factor", 0, -1)
	return field{"create_topics", object{
		{"enabled", truth(true)},
		{"partitions", when(partitions > 0, integer(partitions))},
		{"replication_factor", when(replicas > 0, integer(replicas))},
	}}
}

// wholeName anchors a pattern, as Java's matching does.
func (m *migration) wholeName(key, target string) []string {
	compiles := func(pattern string) error { _, err := regexp.Compile(pattern); return err }
	pattern := m.checked(key, target, compiles, "Go's regular expressions lack something that it uses, such as look-ahead; rewrite it in "+target)
	if pattern == "" {
		return nil
	}
	return []string{"^(?:" + pattern + ")$"}
}
