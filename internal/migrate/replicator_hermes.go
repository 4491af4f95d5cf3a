package migrate

import (
	"cmp"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/snconnect/snconnect/internal/hermes"
	"github.com/snconnect/snconnect/internal/plugin/kafkaconfig"
)

// hermesSide is one end of a Replicator config, read as if it were Hermes.
type hermesSide struct {
	client
	instance, host string
	ports          []string
	// likelihood grows with the signs that it is Hermes.
	likelihood int
}

var hermesName = regexp.MustCompile(`^snc\.([a-z0-9][a-z0-9-]*)\.`)

// findHermes takes the topics and groups that belong to the client's side.
func findHermes(c client, names ...string) hermesSide {
	h := hermesSide{client: c}
	for _, server := range kafkaconfig.SplitCommas([]string{c.peek(c.key("bootstrap.servers"))}) {
		if !addressWithoutLogin.MatchString(server) {
			h.host, h.ports = "", nil
			break
		}
		if host, port, err := net.SplitHostPort(server[strings.LastIndex(server, "/")+1:]); err == nil {
			h.host, h.ports = strings.ToLower(host), append(h.ports, port)
		}
	}
	for _, name := range names {
		if found := hermesName.FindStringSubmatch(name); found != nil {
			h.instance, h.likelihood = found[1], 1
		}
	}
	if strings.HasSuffix(h.host, ".service-now.com") {
		h.likelihood += 2
	}
	if port := h.firstPort(); port >= 4000 && port <= 4250 {
		h.likelihood += 2
	}
	return h
}

func (h hermesSide) firstPort() int {
	if h.ports == nil {
		return 0
	}
	port, _ := strconv.Atoi(h.ports[0])
	return port
}

func (h hermesSide) connection() object {
	servers := h.key("bootstrap.servers")
	h.claim(servers, "instance, host and ports")
	if h.host == "" {
		h.flag(servers, "it is not a list of host:port; confirm instance, host and ports")
	}
	instance, usualHost, err := hermes.ParseInstance(cmp.Or(h.instance, h.host))
	if err != nil {
		h.notes.lacks("the instance's name, in Hermes' host or in a topic such as snc.INSTANCE.TOPIC")
	} else if h.instance == "" {
		usualHost = string(instance) + ".service-now.com"
	}
	h.expect(h.key("security.protocol"), "Hermes always uses mutual TLS", "Hermes takes only SSL, with a client certificate", "SSL")

	keystore, truststore := h.storeFile("keystore"), h.storeFile("truststore")
	if key := h.key("ssl.keystore.key"); h.peek(key) != "" {
		keystore = object{
			{"pem", h.certificates(h.key("ssl.keystore.certificate.chain"), "keystore.pem")},
			{"key_pem", h.secret(key, "HERMES_KEY_PEM")},
		}
	}
	if keystore == nil {
		keystore = object{
			{"path", block(h.env.required("HERMES_KEYSTORE", "the file with the client certificate, as PKCS12 or PEM"))},
			{"password", block(h.env.defaulted("HERMES_KEYSTORE_PASSWORD", "", "its password"))},
		}
	}
	if key := h.key("ssl.key.password"); h.peek(key) != "" && keystore[len(keystore)-1].name != "password" {
		keystore = append(keystore, field{"password", h.secret(key, "HERMES_KEYSTORE_PASSWORD")})
	}
	h.drop("the key is opened with the keystore's password", h.keys("ssl.key.password")...)
	if inline := h.certificates(h.key("ssl.truststore.certificates"), "truststore.pem"); inline != nil {
		truststore = object{{"pem", inline}}
	}
	return object{
		{"instance", text(string(instance))},
		{"host", when(h.host != usualHost, optional(h.host))},
		{"keystore", keystore},
		{"truststore", truststore},
		{"client_id", optional(h.text(h.key("client.id"), "client_id"))},
	}
}

func (h hermesSide) storeFile(name string) object {
	prefix := "ssl." + name + "."
	format := h.choice(h.key(prefix+"type"), name+", whose format is told from its content", "JKS", "PKCS12", "PEM")
	return h.store(name, "HERMES_"+strings.ToUpper(name), h.key(prefix+"location"), h.key(prefix+"password"), format)
}

func (h hermesSide) portList() node { return optional(strings.Join(h.ports, ",")) }

// input reads both clusters, although one Replicator connector read only one.
func (h hermesSide) input() object {
	names, include, exclude := h.replicaTopics()
	group := h.replicaGroup(h.client)
	own, other, ownPort, otherPort := "cluster_1", "cluster_2", "4100", "4200"
	if port := h.firstPort(); port >= 4200 && port <= 4250 {
		own, other, ownPort, otherPort = other, own, otherPort, ownPort
	} else if port >= 4000 && port <= 4050 {
		h.flag(h.key("bootstrap.servers"), "these are Hermes' ports for writing, so the usual ones for reading were taken; confirm them")
		h.ports = nil
	}
	otherGroup := group
	if stem, numbered := strings.CutSuffix(group, ownPort); numbered {
		otherGroup = stem + otherPort
	}
	h.notes.check("This pipeline reads both Hermes clusters, so it also replaces the connector for the other one: stop both, and run only " +
		"this. Confirm that " + other + ".consumer_group is that connector's src.consumer.group.id.")
	h.drop("Hermes is always read committed", h.keys("isolation.level")...)
	clusters := object{
		{own, object{{"ports", h.portList()}, {"consumer_group", text(group)}}},
		{other, object{{"consumer_group", text(otherGroup)}}},
	}
	slices.SortFunc(clusters, func(a, b field) int { return cmp.Compare(a.name, b.name) })
	return object{{"label", text("hermes")}, {"servicenow_hermes", slices.Concat(h.connection(), object{
		{"topics", textList(names)},
		{"topic_patterns", textList(include)},
		{"exclude_patterns", textList(exclude)},
	}, clusters, h.consuming(h.replicaStart()))}}
}

func (h hermesSide) output() object {
	h.drop("every write waits for all replicas, and is idempotent", h.keys("acks", "enable.idempotence")...)
	h.drop("Hermes sets its own limits", append(h.keys("max.request.size"), "dest.topic.replication.factor")...)
	return object{{"label", text("hermes")}, {"servicenow_hermes", slices.Concat(h.connection(), object{
		{"ports", h.portList()},
		{"topic", h.renamed()},
		{"preserve_partitions", truth(h.boolean("topic.preserve.partitions", "preserve_partitions", true))},
		{"create_topics", object{{"enabled", truth(h.boolean("topic.auto.create", "create_topics", true))}}},
		{"compression", optional(h.choice(h.key("compression.type"), "compression", "", "none", "gzip", "lz4"))},
		h.loopGuard(),
	})}}
}
