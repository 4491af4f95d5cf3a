package replicate

import (
	"crypto/sha256"
	"fmt"
	"regexp"
)

var unsafeInGroup = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// derivedGroup is the group of a replication that names none. Brokers store positions under it, so it can never change.
//
// The names in it are for people. The hash is what keeps it apart from every other: names may hold dots, are cut short, and
// leave out the destination and the instance.
func (r *Replication) derivedGroup() string {
	source := r.Topic
	if r.Direction == FromServiceNow {
		source = r.ServiceNowTopic
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s\n%s", r.Cluster.Name, r.Direction, r.Topic, r.HermesTopic))
	return fmt.Sprintf("snconnect.%.32s.%.64s.%x", unsafeInGroup.ReplaceAllString(r.Cluster.Name, "_"), source, sum[:6])
}
