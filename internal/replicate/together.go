package replicate

import "slices"

// place is a topic on a cluster. Hermes is the nil cluster.
type place struct {
	cluster *Cluster
	topic   string
}

// route is where a replication reads and writes.
type route struct{ from, to place }

// localEndOf takes two clusters that share a broker for one.
func (f *File) localEndOf(r *Replication) place {
	first := slices.IndexFunc(f.Clusters, func(c *Cluster) bool {
		return c == r.Cluster || slices.ContainsFunc(c.seeds, func(seed string) bool { return slices.Contains(r.Cluster.seeds, seed) })
	})
	return place{f.Clusters[first], r.Topic}
}

func (f *File) routeOf(r *Replication) route {
	local, onHermes := f.localEndOf(r), place{nil, r.HermesTopic}
	if r.Direction == ToServiceNow {
		return route{local, onHermes}
	}
	return route{onHermes, local}
}

// checkTogether refuses replications that would get in each other's way, and guards those that would loop.
func (l *loader) checkTogether() {
	type reading struct {
		source place
		side   int
		group  string
	}
	named, writers, readers := map[string]*Replication{}, map[place]*Replication{}, map[reading]*Replication{}
	mayShare := l.flag(l.root, "allow_shared_destinations", false)
	for _, r := range l.file.Replications() {
		if twin := claim(named, r.Name(), r); twin != nil {
			l.failOn(r.Line, "%s is on line %d already: remove one", r.Name(), twin.Line)
			continue
		}
		if !r.Active {
			continue
		}
		way := l.file.routeOf(r)
		if other := claim(writers, way.to, r); other != nil && !mayShare {
			l.failOn(r.Line, "%s has the same destination as %s on line %d: give it another topic, or write "+
				"allow_shared_destinations: true at the top of the file", r.Name(), other.Name(), other.Line)
		}
		for side, group := range r.Groups {
			if other := claim(readers, reading{way.from, side, group}, r); other != nil {
				l.failOn(r.Line, "%s reads the same topic with the same consumer group as %s on line %d, so each would get only "+
					"part of the records: give each its own consumer_group, or none", r.Name(), other.Name(), other.Line)
			}
		}
	}
	l.guardLoops()
}

// claim returns the replication that has the key already, if there is one.
func claim[K comparable](owners map[K]*Replication, key K, r *Replication) *Replication {
	owner := owners[key]
	if owner == nil {
		owners[key] = r
	}
	return owner
}

// guardLoops turns loop_guard on where records could come back to their source, and nowhere else since it adds a header.
// Inactive replications count: what is copied today must carry the header when the way back is switched on.
func (l *loader) guardLoops() {
	next := map[place][]place{}
	for _, r := range l.file.Replications() {
		way := l.file.routeOf(r)
		next[way.from] = append(next[way.from], way.to)
	}
	for _, r := range l.file.Replications() {
		if way := l.file.routeOf(r); !leadsTo(next, way.to, way.from, map[place]bool{}) {
			continue
		}
		for _, needed := range []string{"loop_guard", "copy_headers"} {
			if !l.flag(r.output, needed, true) {
				l.failf(r.output.Field(needed), "other replications copy the records of %s back, which never ends with %s: false; remove that",
					r.Name(), needed)
			}
		}
		r.LoopGuard = true
	}
}

func leadsTo(next map[place][]place, from, to place, visited map[place]bool) bool {
	if visited[from] {
		return false
	}
	visited[from] = true
	return from == to || slices.ContainsFunc(next[from], func(step place) bool { return leadsTo(next, step, to, visited) })
}
