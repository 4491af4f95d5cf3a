package migrate

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/snconnect/snconnect/internal/plugin/kafkaconfig"
)

// localCluster is an entry under clusters: some brokers, with one login.
type localCluster struct {
	name       string
	connection object
	brokers    []string
	login      string
	// site is the first entry for the same brokers, whatever its login.
	site *localCluster
}

type localClusters []*localCluster

// find returns the entry for the client's connection, and adds it if it is new. Each has variables of its own.
func (all *localClusters) find(c client) *localCluster {
	found := &localCluster{brokers: c.brokerList(), login: c.identity()}
	found.site = found
	if i := slices.IndexFunc(*all, found.sharesBrokers); i >= 0 {
		found.site = (*all)[i].site
		if found.brokers[0] == "" {
			c.m.notes.check("It leaves the local brokers to its worker, as an earlier config does, so both were taken for one cluster.")
		}
	}
	i := slices.IndexFunc(*all, func(other *localCluster) bool { return other.site == found.site && other.login == found.login })
	if i < 0 {
		i, found.name = len(*all), all.unusedName(found.brokers[0])
		*all = append(*all, found)
	}
	c.variable = numbered("KAFKA", "_", i)
	// This also records what became of the client's keys.
	if connection := c.connection(); (*all)[i] == found {
		found.connection = connection.bare()
	}
	return (*all)[i]
}

func (c *localCluster) sharesBrokers(other *localCluster) bool {
	return overlap(c.brokers, other.brokers)
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
}

// firstLabel matches only a plain address, since any other may hold a secret.
var firstLabel = regexp.MustCompile(`^([a-z][a-z0-9-]{0,49})(\.[a-z0-9.-]+)?:\d+$`)

func (all *localClusters) unusedName(broker string) string {
	stem := "kafka"
	if match := firstLabel.FindStringSubmatch(broker); match != nil {
		stem = match[1]
	}
	for i := 0; ; i++ {
		name := numbered(stem, "-", i)
		if !slices.ContainsFunc(*all, func(c *localCluster) bool { return c.name == name }) {
			return name
		}
	}
}

// numbered leaves the first of a series without a number.
func numbered(stem, separator string, index int) string {
	if index == 0 {
		return stem
	}
	return stem + separator + strconv.Itoa(index+1)
}

var listenerName = regexp.MustCompile(`^\w+://`)

// brokerList is for comparing only. Its one item is empty if the config leaves the brokers to the worker.
func (c client) brokerList() (brokers []string) {
	for _, broker := range kafkaconfig.SplitCommas([]string{c.m.peek(c.key("bootstrap.servers"))}) {
		brokers = append(brokers, strings.ToLower(listenerName.ReplaceAllString(broker, "")))
	}
	if brokers == nil {
		return []string{""}
	}
	return brokers
}

// identity is equal for clients that log in alike and trust the same authorities. It holds secrets, so it is for comparing only.
func (c client) identity() string {
	value := func(name string) string {
		return strings.Join(strings.Fields(strings.ReplaceAll(c.m.peek(c.key(name)), `\n`, " ")), " ")
	}
	parts := []string{
		value("sasl.jaas.config"), strings.ToUpper(value("sasl.mechanism")), value("ssl.truststore.certificates"),
		value("ssl.keystore.location"), value("ssl.keystore.key"), value("ssl.keystore.certificate.chain"),
		strings.ToUpper(value("security.protocol")),
	}
	if location := value("ssl.truststore.location"); location != "" && !strings.HasSuffix(location, "cacerts") {
		parts = append(parts, location)
	}
	return strings.Join(parts, "\n")
}
