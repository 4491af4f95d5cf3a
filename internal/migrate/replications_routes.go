package migrate

import (
	"slices"

	"github.com/snconnect/snconnect/internal/replicate"
)

// connector is what one Replicator config gives each of its replications.
type connector struct {
	m         *migration
	direction replicate.Direction
	cluster   *localCluster
	stores    int // see hermesBlock.storesOf
	side      int // the Hermes cluster that it reads; 0 if it reads the local one
	group     string
	settings  object
}

// route is one replication. It has the settings of the first connector that copies its topic.
type route struct {
	*connector
	topicPair
	// readers and groups are by side. Toward ServiceNow there is only the first. An empty group is left to replicate.
	readers [2]*connector
	groups  [2]string
}

// place is a topic on a local cluster, or for a nil site on Hermes.
type place struct {
	site  *localCluster
	topic string
}

func (r *route) ends() (from, to place) {
	local, onHermes := place{r.cluster.site, r.local}, place{nil, r.hermes}
	if r.direction == replicate.ToServiceNow {
		return local, onHermes
	}
	return onHermes, local
}

func (r *route) fields() object {
	topics := object{{"topic", text(r.local)}, {"servicenow_topic", text(r.hermes)}}
	groups := object{{"consumer_group", optional(r.groups[0])}}
	if r.direction == replicate.FromServiceNow {
		slices.Reverse(topics)
		if r.groups[0] != r.groups[1] {
			groups = object{{sideNames[0], groups}, {sideNames[1], object{{"consumer_group", optional(r.groups[1])}}}}
		}
	}
	active := when(r.isExample, commented{"An example for topic.regex: name the topics, and remove this line and the next.", truth(false)})
	return slices.Concat(object{{"direction", text(string(r.direction))}}, topics, object{{"active", active}}, groups, r.settings)
}

// routes are the file's replications, in the order of the configs.
type routes struct {
	all    []*route
	byEnds map[[2]place]*route
}

// add joins the two connectors that read Hermes' two clusters into one replication.
func (rs *routes) add(c *connector, topics topicPair) {
	added := &route{connector: c, topicPair: topics}
	from, to := added.ends()
	r := rs.byEnds[[2]place{from, to}]
	if r == nil {
		if rs.byEnds == nil {
			rs.byEnds = map[[2]place]*route{}
		}
		r, rs.byEnds[[2]place{from, to}], rs.all = added, added, append(rs.all, added)
	}
	switch earlier := r.readers[c.side]; {
	case earlier == nil:
		r.readers[c.side] = c
	case earlier.group != c.group:
		c.m.notes.todo("It copies a topic just as " + earlier.m.file + " does, in another consumer group, which was left out. " +
			"Confirm that the file has the group that is in use.")
	}
	if c.cluster != r.cluster || c.stores != r.stores || c.settings.String() != r.settings.String() {
		c.m.notes.check("It became one replication with " + r.m.file + ", whose login and settings differ from its own and were taken.")
	}
}

// shareDestinations reports whether any two replications write to one topic.
func (rs *routes) shareDestinations() (found bool) {
	written := map[place]bool{}
	for _, r := range rs.all {
		_, to := r.ends()
		if written[to] {
			r.m.notes.check("It writes to a topic that another replication writes to, so allow_shared_destinations is set.")
		}
		found, written[to] = found || written[to], true
	}
	return found
}
