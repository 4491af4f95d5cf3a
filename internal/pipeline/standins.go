package pipeline

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/snconnect/snconnect/internal/plugin/attachmentprocessor"
)

// The steps by which a Preview comes to change nothing.

var (
	// Of these, a preview shows no effect.
	leftOut = []string{"log", "metric", "sleep", "rate_limit", "sync_response"}
	// These caches are in this process alone. A bolt cache gets a copy of its file.
	privateCaches = []string{"memory", "lru", "ttlru", "noop", "bolt"}
	// Reading these changes nothing, whereas a redpanda cache makes its topic, and a multilevel one fills its levels.
	readableCaches = []string{"redis", "file"}
)

// disarm replaces a processor that could change something outside this process.
func (p *Preview) disarm(c Component) {
	name := c.Name
	if c.Label != "" {
		name = c.String()
	}
	onlyReads := c.Name == "http" && slices.Contains([]string{"GET", "HEAD"}, strings.ToUpper(c.Text("verb")))
	switch {
	case slices.Contains(leftOut, c.Name):
	case c.Name == "schema_registry_encode":
		p.note("%s is left out, since it can register a schema; messages are shown as they reach it.", name)
	case c.Name == attachmentprocessor.Name:
		p.note("The processor %s really downloads the file of each message that is previewed.", name)
		return
	case !slices.Contains(outsideCallers, c.Name):
		return
	case onlyReads || p.options.CallOut:
		p.note("The processor %s really runs, for each message that is previewed.", name)
		return
	default:
		p.note("The processor %s is left out, since it may change something; messages lack its result. --call-out runs it.", name)
	}
	replace(c, "noop", emptyMapping())
}

// standInForOutput puts a collector in the place of an output that passes messages to no other.
func (p *Preview) standInForOutput(c Component) error {
	if c.Kind != "output" {
		return nil
	}
	settings := child(c.node, c.Name)
	if merging := items(child(settings, "batching", "processors")); len(merging) > 0 {
		set(c.node, "processors", sequence(slices.Concat(items(child(c.node, "processors")), merging)...))
	}
	switch {
	case c.Name == "reject_errored":
		rejected := mapping(collectorName, p.collect(&destination{name: c.Name, rejects: true}))
		failed := set(mapping("check", scalar("errored()")), "output", rejected)
		replace(c, "switch", mapping("cases", sequence(failed, mapping("output", settings))))
	case slices.Contains(wrappers, c.Name):
		remove(settings, "batching")
		remove(settings, "copies")
	default:
		d, err := newDestination(c, Log{To: p.options.Log})
		if err != nil {
			return err
		}
		replace(c, collectorName, p.collect(d))
	}
	return nil
}

func (p *Preview) collect(d *destination) *yaml.Node {
	p.destinations = append(p.destinations, d)
	return mapping("destination", scalar(strconv.Itoa(len(p.destinations)-1)))
}

// isolateCaches puts an empty cache in the place of each that holds checkpoints, or that the processors could change.
func (p *Preview) isolateCaches(document *yaml.Node, components, readers []Component) {
	for _, cache := range items(child(document, "cache_resources")) {
		label := text(cache, "label")
		isOneOf := func(kinds []string) bool {
			return slices.ContainsFunc(kinds, func(kind string) bool { return child(cache, kind) != nil })
		}
		switch {
		case slices.ContainsFunc(readers, func(c Component) bool { return c.Text("checkpoint_cache") == label }):
		case isOneOf(privateCaches):
			continue
		case isOneOf(readableCaches) && !slices.ContainsFunc(components, func(c Component) bool { return cacheWrittenBy(c) == label }):
			continue
		}
		*cache = *set(mapping("label", scalar(label)), "memory", emptyMapping())
		if slices.ContainsFunc(components, func(c Component) bool { return cacheUsedBy(c) == label }) {
			p.note("The cache %s is replaced by an empty one, so that it is not changed.", label)
		}
	}
}

// cacheUsedBy returns the label of a processor's cache, or "".
func cacheUsedBy(c Component) string {
	if c.Kind != "processor" || !slices.Contains([]string{"cache", "cached", "dedupe"}, c.Name) {
		return ""
	}
	return cmp.Or(c.Text("resource"), c.Text("cache"))
}

func cacheWrittenBy(c Component) string {
	if c.Name == "cache" && slices.Contains([]string{"get", "exists"}, strings.ToLower(c.Text("operator"))) {
		return ""
	}
	return cacheUsedBy(c)
}
