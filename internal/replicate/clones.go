package replicate

import "fmt"

// findClones looks for two local clusters that the loop guard takes for one, since it goes by their ids. Clusters that were
// started from one image or one compose file often have the same.
func (s *Set) findClones(running *File) error {
	type mark struct{ clusterID, topic string }
	writers := map[mark]*Replication{}
	for _, r := range running.replications {
		stream := s.members[r.Name()].running.Load()
		if stream == nil || !r.LoopGuard || r.Direction != FromServiceNow {
			continue
		}
		id := (*stream).DestinationID()
		other := claim(writers, mark{id, r.Topic}, r)
		if id != "" && other != nil && running.routeOf(other).to != running.routeOf(r).to {
			return fmt.Errorf("%s: line %d: %s and %s both have the Kafka cluster id %s, so the loop guard keeps the records of "+
				"each one's topic %s from the other: give the topic another name on one of them, or that cluster an id of its own",
				running.Path, r.Line, other.Cluster.Name, r.Cluster.Name, id, r.Topic)
		}
	}
	return nil
}
