package migrate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/replicate"
)

// Source is one connector's config, in any form that Translate takes.
type Source struct {
	Name string // for notes and errors
	Data []byte
}

// replicationFile gathers the Replicator configs of one instance.
type replicationFile struct {
	migrations []*migration
	hermes     hermesBlock
	clusters   localClusters
	routes     routes
}

// Replications turns Replicator's configs into one replication file.
func Replications(sources []Source, opts Options) (Result, error) {
	var file replicationFile
	for _, source := range sources {
		if err := file.add(source, opts); err != nil {
			return Result{}, fmt.Errorf("%s: %w", source.Name, err)
		}
	}
	file.routes.chooseGroups()
	document := object{
		{"allow_shared_destinations", when(file.routes.shareDestinations(), truth(true))},
		{"hermes", file.hermes.fields()},
		{"clusters", file.clusterList()},
	}
	return report(document, file.variablesOf(document.String()), file.migrations...), nil
}

func (f *replicationFile) add(source Source, opts Options) error {
	m, err := newMigration(source.Data, opts)
	if err != nil {
		return err
	}
	if m.title != replicator.title {
		return fmt.Errorf("it is a config of %s, and --replications takes only Replicator's; migrate it by itself, without that flag", m.title)
	}
	m.file = source.Name
	ends, _ := m.findEnds()
	if err := m.incomplete(); err != nil {
		return err
	}
	if err := f.hermes.meet(ends.hermes); err != nil {
		return err
	}
	c := f.readConnector(m, ends)
	for _, topics := range m.topicPairs(c.direction, f.hermes.instance) {
		if f.routes.add(c, topics); len(f.routes.all) > replicate.MaxReplications {
			return errors.New("with it there are more replications than one file may have; split the topics among several")
		}
	}
	ends.accountForRest()
	m.flagUnclaimed("transforms are not translated; write the same as a mapping under the replication's processors", "transforms*", "predicates*")
	m.accountForCommonKeys()
	f.migrations = append(f.migrations, m)
	return nil
}

// usualSettings are those that a replication has without being told.
var usualSettings = object{
	{"start_offset", text("earliest")},
	{"preserve_partitions", truth(true)},
	{"create_topics", object{{"enabled", truth(true)}}},
	{"transaction_isolation_level", text("read_committed")},
}

func (f *replicationFile) readConnector(m *migration, ends replicatorEnds) *connector {
	c := &connector{m: m, cluster: f.clusters.find(ends.local), stores: f.hermes.storesOf(ends.hermes)}
	if ends.readsHermes {
		reader := ends.hermes.forReading()
		c.direction, c.group = replicate.FromServiceNow, f.hermes.groupOf(reader)
		c.side = f.hermes.sideOf(reader, c.group)
		c.settings = slices.Concat(reader.client.consuming(m.replicaStart()), object{m.localTopicCreation(), m.loopGuard()}, ends.local.producing())
	} else {
		f.hermes.writesTo(ends.hermes)
		c.direction, c.group = replicate.ToServiceNow, m.replicaGroup(ends.local)
		c.settings = slices.Concat(ends.local.consuming(m.replicaStart()), object{ends.local.isolation()}, ends.hermes.producing())
	}
	c.settings = append(c.settings,
		field{"preserve_partitions", truth(m.boolean("topic.preserve.partitions", "preserve_partitions", true))},
		field{"processors", m.cutoverFilter()},
	).bare().without(usualSettings)
	return c
}

func (f *replicationFile) clusterList() (list sequence) {
	for i, cluster := range f.clusters {
		var entries sequence
		for _, r := range f.routes.all {
			if r.cluster == cluster {
				entries = append(entries, append(r.fields(), f.hermes.ownStores(r.stores)...))
			}
		}
		// One whose only connector was joined to its twin is not needed.
		if entries != nil || (i == 0 && f.routes.all == nil) {
			list = append(list, slices.Concat(object{{"name", text(cluster.name)}}, cluster.connection, object{{"replications", entries}}))
		}
	}
	return list
}

// variablesOf leaves out the variables of a connection that the document came not to use.
func (f *replicationFile) variablesOf(document string) (env environment) {
	for _, m := range f.migrations {
		for _, v := range m.env.variables {
			if strings.Contains(document, "${"+v.name+"}") || strings.Contains(document, "${"+v.name+":") {
				v.meaning += " (" + m.file + ")"
				env.declare(v)
			}
		}
	}
	return env
}
