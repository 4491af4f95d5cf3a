package replicate

import "fmt"

// FindClones looks for two local clusters that the loop guard takes for one, since it goes by their ids. Clusters that were
// started from one image or one compose file often have the same. idOf gives that of a replication's local cluster, or "".
func (f *File) FindClones(idOf func(*Replication) string) error {
	type mark struct{ clusterID, topic string }
	guarded := map[mark]*Replication{}
	for _, r := range f.replications {
		if !r.LoopGuard {
			continue
		}
		id := idOf(r)
		other := claim(guarded, mark{id, r.Topic}, r)
		if id != "" && other != nil && f.localEndOf(other) != f.localEndOf(r) {
			return fmt.Errorf("%s: line %d: %s and %s both have the Kafka cluster id %s, so the loop guard keeps the records of "+
				"each one's topic %s from the other: give the topic another name on one of them, or that cluster an id of its own",
				f.Path, r.Line, other.Cluster.Name, r.Cluster.Name, id, r.Topic)
		}
	}
	return nil
}

// localID is known only to a running replication.
func (s *Set) localID(r *Replication) string {
	stream := s.members[r.Name()].running.Load()
	if stream == nil {
		return ""
	}
	return (*stream).LocalClusterID()
}
