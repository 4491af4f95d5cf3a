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
	m              *migration
	client         client
	instance, host string
	ports          []string
	firstPort      int
	// likelihood grows with the signs that it is Hermes.
	likelihood int
}

var hermesName = regexp.MustCompile(`^snc\.([a-z0-9][a-z0-9-]*)\.`)

// findHermes takes the topics and groups that belong to the client's side.
func findHermes(c client, names ...string) hermesSide {
	h := hermesSide{m: c.m, client: c}
	for _, server := range kafkaconfig.SplitCommas([]string{c.m.peek(c.key("bootstrap.servers"))}) {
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
	if h.ports != nil {
		h.firstPort, _ = strconv.Atoi(h.ports[0])
	}
	if h.firstPort >= 4000 && h.firstPort <= 4250 {
		h.likelihood += 2
	}
	return h
}

func (h hermesSide) connection() object {
	instance, host := h.address()
	return slices.Concat(object{{"instance", text(string(instance))}, {"host", optional(host)}}, h.stores("HERMES"), object{h.clientID()})
}

// address returns a host only if it is not the instance's own.
func (h hermesSide) address() (instance hermes.Instance, host string) {
	servers := h.client.key("bootstrap.servers")
	h.m.claim(servers, "instance, host and ports")
	if h.host == "" {
		h.m.flag(servers, "it is not a list of host:port; confirm instance, host and ports")
	}
	instance, usualHost, err := hermes.ParseInstance(cmp.Or(h.instance, h.host))
	if err != nil {
		h.m.notes.lacks("the instance's name, in Hermes' host or in a topic such as snc.INSTANCE.TOPIC")
	} else if h.instance == "" {
		usualHost = string(instance) + ".service-now.com"
	}
	h.m.expect(h.client.key("security.protocol"), "Hermes always uses mutual TLS", "Hermes takes only SSL, with a client certificate", "SSL")
	if h.host == usualHost {
		return instance, ""
	}
	return instance, h.host
}

// stores returns keystore and truststore. variable begins the names of their environment variables.
func (h hermesSide) stores(variable string) object {
	keystore, truststore := h.client.storeFile("keystore", variable), h.client.storeFile("truststore", variable)
	if key := h.client.key("ssl.keystore.key"); h.m.peek(key) != "" {
		keystore = object{
			{"pem", h.m.certificates(h.client.key("ssl.keystore.certificate.chain"), "keystore.pem")},
			{"key_pem", h.m.secret(key, variable+"_KEY_PEM")},
		}
	}
	if keystore == nil {
		keystore = object{
			{"path", block(h.m.env.required(variable+"_KEYSTORE", "the file with the client certificate, as PKCS12, JKS or PEM"))},
			{"password", block(h.m.env.defaulted(variable+"_KEYSTORE_PASSWORD", "", "its password"))},
		}
	}
	if key := h.client.key("ssl.key.password"); h.m.peek(key) != "" && keystore[0].name == "pem" {
		keystore = append(keystore, field{"password", h.m.secret(key, variable+"_KEYSTORE_PASSWORD")})
	}
	h.m.drop("the key is opened with the keystore's password", h.client.keys("ssl.key.password")...)
	if inline := h.m.certificates(h.client.key("ssl.truststore.certificates"), "truststore.pem"); inline != nil {
		truststore = object{{"pem", inline}}
	}
	return object{{"keystore", keystore}, {"truststore", truststore}}
}

func (h hermesSide) clientID() field {
	return field{"client_id", optional(h.m.text(h.client.key("client.id"), "client_id"))}
}

func (h hermesSide) portList() node { return optional(strings.Join(h.ports, ",")) }

// Hermes' two clusters, as config fields and by their first ports.
var (
	sideNames      = [2]string{"cluster_1", "cluster_2"}
	sideFirstPorts = [2]int{4100, 4200}
)

const producerFirstPort = 4000

func (h hermesSide) startsFrom(port int) bool { return h.firstPort >= port && h.firstPort <= port+50 }

// forReading accounts for the keys that a reader of Hermes has no use for. It leaves out ports that only take writes.
func (h hermesSide) forReading() hermesSide {
	h.m.drop("Hermes is always read committed", h.client.keys("isolation.level")...)
	if h.startsFrom(producerFirstPort) {
		h.m.flag(h.client.key("bootstrap.servers"), "these are Hermes' ports for writing, so the usual ones for reading were taken; confirm them")
		h.ports = nil
	}
	return h
}

// twinGroup guesses the group on the other cluster from that on this side.
func twinGroup(group string, side int) string {
	if stem, numbered := strings.CutSuffix(group, strconv.Itoa(sideFirstPorts[side])); numbered {
		return stem + strconv.Itoa(sideFirstPorts[1-side])
	}
	return group
}

// input reads both clusters, although one Replicator connector read only one.
func (h hermesSide) input() object {
	h = h.forReading()
	names, include, exclude := h.m.replicaTopics()
	group, side := cmp.Or(h.m.replicaGroup(h.client), defaultGroup), 0
	if h.startsFrom(sideFirstPorts[1]) {
		side = 1
	}
	own, other := sideNames[side], sideNames[1-side]
	h.m.notes.check("This pipeline reads both Hermes clusters, so it also replaces the connector for the other one: stop both, and run only " +
		"this. Confirm that " + other + ".consumer_group is that connector's src.consumer.group.id.")
	clusters := object{
		{own, object{{"ports", h.portList()}, {"consumer_group", text(group)}}},
		{other, object{{"consumer_group", text(twinGroup(group, side))}}},
	}
	slices.SortFunc(clusters, func(a, b field) int { return cmp.Compare(a.name, b.name) })
	return object{{"label", text("hermes")}, {"servicenow_hermes", slices.Concat(h.connection(), object{
		{"topics", textList(names)},
		{"topic_patterns", textList(include)},
		{"exclude_patterns", textList(exclude)},
	}, clusters, h.client.consuming(h.m.replicaStart()))}}
}

func (h hermesSide) output() object {
	return object{{"label", text("hermes")}, {"servicenow_hermes", slices.Concat(h.connection(), object{
		{"ports", h.portList()},
		{"topic", h.m.renamed()},
		{"preserve_partitions", truth(h.m.boolean("topic.preserve.partitions", "preserve_partitions", true))},
	}, h.producing())}}
}

func (h hermesSide) producing() object {
	h.m.drop("every write waits for all replicas, and is idempotent", h.client.keys("acks", "enable.idempotence")...)
	h.m.drop("Hermes sets its own limits", append(h.client.keys("max.request.size"), "dest.topic.replication.factor")...)
	return object{
		{"create_topics", object{{"enabled", truth(h.m.boolean("topic.auto.create", "create_topics", true))}}},
		{"compression", optional(h.m.choice(h.client.key("compression.type"), "compression", "", "none", "gzip", "lz4"))},
		h.m.loopGuard(),
	}
}
