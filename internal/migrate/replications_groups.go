package migrate

import (
	"cmp"

	"github.com/snconnect/snconnect/internal/replicate"
)

// reading is a group's part in one topic. Two replications with the same one would each get only part of the records.
type reading struct {
	from  place
	side  int
	group string
}

type readings map[reading]*route

// give lets a route have a group, unless it returns the route that has it already.
func (taken readings) give(r *route, side int, group string) (owner *route) {
	from, _ := r.ends()
	key := reading{from, side, group}
	if owner = taken[key]; owner == nil && group != "" {
		taken[key], r.groups[side] = r, group
	}
	return owner
}

// chooseGroups keeps the connectors' own groups first, so that no guess can take one of them.
func (rs *routes) chooseGroups() {
	taken := readings{}
	for _, r := range rs.all {
		for side, c := range r.readers {
			if c == nil {
				continue
			}
			if owner := taken.give(r, side, c.group); owner != nil {
				c.m.notes.todo("It reads a topic in the same consumer group as " + owner.m.file + ", so each replication would get only " +
					"part of the records. It was given a new group, which has no offsets: migrate with --start-from, or copy the " +
					"offsets to a group of its own and name that.")
			}
		}
	}
	for _, r := range rs.all {
		other := 1 - r.side
		if r.direction == replicate.ToServiceNow || r.readers[other] != nil {
			continue
		}
		owner := taken.give(r, other, twinGroup(r.groups[r.side], r.side))
		if twin := cmp.Or(owner, rs.otherHalf(r)); twin != nil {
			r.m.notes.todo("It and " + twin.m.file + " copy one topic from Hermes' two clusters to different places. A replication reads " +
				"both clusters, so each place would get every record, and twice if the two are one. To join them, give both the same " +
				"dest.kafka.bootstrap.servers and destination topic, and migrate again.")
			continue
		}
		r.m.notes.check("No config copies the same topics from Hermes' " + sideNames[other] + ", so the group there is a guess. " +
			"If there is such a connector, migrate again with its config too, and stop both: a replication reads both clusters.")
	}
}

// otherHalf finds a route whose connector reads the same topic as r's, but only on the other of Hermes' clusters.
func (rs *routes) otherHalf(r *route) *route {
	for _, half := range rs.all {
		if half.direction == r.direction && half.hermes == r.hermes && half.readers[r.side] == nil {
			return half
		}
	}
	return nil
}
