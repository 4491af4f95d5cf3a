package migrate

import (
	"strings"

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
		r.explainGuess(rs.otherHalves(r), owner)
	}
}

// explainGuess is for a route with a connector on only one of Hermes' clusters. owner has the group that was guessed for the other.
func (r *route) explainGuess(halves []string, owner *route) {
	alone := "No config copies the same topics from Hermes' " + sideNames[1-r.side]
	switch {
	case halves != nil:
		r.m.notes.todo("It and " + strings.Join(halves, " or ") + " copy one topic from Hermes' two clusters to different places. " +
			"A replication reads both clusters, so each place would get every record, and twice if the two are one. To join them, " +
			"give both the same dest.kafka.bootstrap.servers and destination topic, and migrate again.")
	case owner != nil:
		r.m.notes.todo(alone + ", and the likeliest group there went to " + owner.m.file + ". It was given a new group, which has no " +
			"offsets: migrate with --start-from, or name the group that it should have.")
	default:
		r.m.notes.check(alone + ", so the group there is a guess. " +
			"If there is such a connector, migrate again with its config too, and stop both: a replication reads both clusters.")
	}
}

// otherHalves names the configs that read the same topic as r's, but only on the other of Hermes' clusters. If some also write
// a topic of the same name, it names just those.
func (rs *routes) otherHalves(r *route) []string {
	var all, alike []string
	for _, half := range rs.all {
		if half.direction != r.direction || half.hermes != r.hermes || half.readers[r.side] != nil {
			continue
		}
		all = append(all, half.m.file)
		if half.local == r.local {
			alike = append(alike, half.m.file)
		}
	}
	if alike != nil {
		return alike
	}
	return all
}
