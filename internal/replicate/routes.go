package replicate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/hermes"
	"github.com/snconnect/snconnect/internal/pipeline"
)

// Endpoint is a way into a local cluster, or one of Hermes' three sets of ports.
type Endpoint struct {
	// Label is short, and Name has the addresses too.
	Label, Name string
	IsHermes    bool
	// Err says what is wrong with its settings or certificates. The fields that follow are then unset.
	Err     error
	Options []kgo.Opt
	// Hermes and Ports are set for Hermes, and Local for a local cluster.
	Hermes *hermes.Connection
	Ports  hermes.Endpoint
	Local  *pipeline.Cluster
}

// Route is a replication with the endpoints at which check and verify find its topics.
type Route struct {
	*Replication
	// Sources has one for each of Groups.
	Sources []*Endpoint
	// Writer is where it writes, and Destinations are where what it wrote may be. They differ only for Hermes.
	Writer       *Endpoint
	Destinations []*Endpoint
}

// Routes loads certificates, and opens no connection. Replications with the same connection settings share their endpoints.
func (f *File) Routes(replications []*Replication) (routes []Route) {
	known := endpoints{}
	for _, r := range replications {
		local, onHermes := r.input, r.output
		if r.Direction == FromServiceNow {
			local, onHermes = onHermes, local
		}
		// An output has no ports for the consumer clusters, so it gets the file's.
		sides := []*Endpoint{
			known.hermes(onHermes, "cluster 1", hermes.Cluster1Ports, f.hermes.Field("cluster_1"), onHermes.Field("cluster_1")),
			known.hermes(onHermes, "cluster 2", hermes.Cluster2Ports, f.hermes.Field("cluster_2"), onHermes.Field("cluster_2")),
		}
		cluster := known.local(r.Cluster, local)
		if r.Direction == ToServiceNow {
			routes = append(routes, Route{r, []*Endpoint{cluster}, known.hermes(onHermes, "producer", hermes.ProducerPorts, onHermes), sides})
		} else {
			routes = append(routes, Route{r, sides, cluster, []*Endpoint{cluster}})
		}
	}
	return routes
}

// endpoints holds each by its label and the fingerprint of its settings.
type endpoints map[string]*Endpoint

// connectionOf keeps the settings that a component's input and output have in common, which are those of the connection.
func connectionOf(component string, settings pipeline.Value) pipeline.Value {
	all, _ := vocabularies() // The file could not have been loaded without them.
	words := all[component]
	return overlay(without(words.input, without(words.input, words.output)), settings)
}

func (known endpoints) local(cluster *Cluster, settings pipeline.Value) *Endpoint {
	settings = connectionOf(kafkaComponent, settings)
	key := cluster.Name + settings.Fingerprint()
	if known[key] == nil {
		e := &Endpoint{Label: cluster.Name, Name: cluster.Name}
		if e.Local, e.Err = settings.Component("input", kafkaComponent).Cluster(); e.Err == nil {
			e.Name, e.Options = fmt.Sprintf("%s (%s)", cluster.Name, e.Local.Seeds), e.Local.Options
		}
		known[key] = e
	}
	return known[key]
}

// hermes takes the ports from the last of the layers that has any.
func (known endpoints) hermes(settings pipeline.Value, role, usualPorts string, layers ...pipeline.Value) *Endpoint {
	settings = connectionOf(hermesComponent, settings)
	if ports := overlay([]string{"ports"}, layers...).Field("ports"); ports.Exists() {
		settings = settings.With("ports", ports)
	}
	key := role + settings.Fingerprint()
	if known[key] == nil {
		e := &Endpoint{Label: "Hermes " + role, Name: "Hermes " + role, IsHermes: true}
		var connection hermes.Connection
		if connection, e.Ports, e.Err = settings.Component("input", hermesComponent).HermesEndpoint(role, usualPorts); e.Err == nil {
			e.Name, e.Options, e.Hermes = e.Ports.Name, connection.ClientOptions(e.Ports), &connection
		}
		known[key] = e
	}
	return known[key]
}

// Topics returns the names that the brokers know.
func (r Route) Topics() (source, destination string) {
	if r.Direction == ToServiceNow {
		return r.Topic, r.HermesTopic
	}
	return r.HermesTopic, r.Topic
}

// Local is the endpoint of its local cluster.
func (r Route) Local() *Endpoint {
	if r.Direction == ToServiceNow {
		return r.Sources[0]
	}
	return r.Writer
}

// Components returns the input and the output.
func (r Route) Components() (input, output pipeline.Component) {
	reader, writer := r.Direction.components()
	return r.input.Component("input", reader), r.output.Component("output", writer)
}

// StartsAtEnd reports whether it passes over what its source held when it first ran.
func (r Route) StartsAtEnd() bool {
	input, _ := r.Components()
	return strings.EqualFold(input.Text("start_offset"), "latest")
}

// shapingFields are those of an output that make a copy differ from its record.
var shapingFields = []string{"key", "timestamp_ms", "copy_headers", "metadata"}

// Rehearse returns nil for a replication that copies records as they are.
func (r Route) Rehearse() (*pipeline.CopyRehearsal, error) {
	isSet := func(field string) bool { return r.output.Field(field).Exists() }
	if !r.HasProcessors() && !slices.ContainsFunc(shapingFields, isSet) {
		return nil, nil
	}
	input, output := r.Components()
	return pipeline.RehearseCopy(input, r.processors, output)
}
