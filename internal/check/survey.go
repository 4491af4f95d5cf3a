package check

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/snconnect/snconnect/internal/inspect"
	"github.com/snconnect/snconnect/internal/replicate"
)

// groupsAtOnce is how many groups an endpoint is asked about at a time.
const groupsAtOnce = 32

// survey is all that the replications of a file need to know of one endpoint, so that it is tried once.
type survey struct {
	*replicate.Endpoint
	// needed is false for a Hermes cluster that no replication reads, which then matters only to verify.
	needed bool
	names  []string
	groups []*groupSurvey

	ports ports
	// err is nil if topics could be listed.
	err    error
	topics map[string]inspect.Topic
	// clusterID is that of a local cluster.
	clusterID string
}

// groupSurvey is where a group stands in a topic.
type groupSurvey struct {
	group, topic string

	err     error
	commits inspect.Commits
	starts  inspect.Offsets
}

// surveys are in the order in which the file first needs them.
type surveys struct {
	all  []*survey
	byID map[*replicate.Endpoint]*survey
}

// of notes that the endpoint is to be asked about the topic.
func (all *surveys) of(endpoint *replicate.Endpoint, topic string, needed bool) *survey {
	s := all.byID[endpoint]
	if s == nil {
		s = &survey{Endpoint: endpoint}
		all.byID[endpoint], all.all = s, append(all.all, s)
	}
	s.names, s.needed = append(s.names, topic), s.needed || needed
	return s
}

// run takes them all at once, so that the endpoints that do not answer cost one wait together.
func (all *surveys) run(ctx context.Context) {
	var work sync.WaitGroup
	for _, s := range all.all {
		work.Go(func() { s.err = s.run(ctx) })
	}
	work.Wait()
}

func (s *survey) run(ctx context.Context) error {
	if s.Err != nil {
		return s.Err
	}
	options := s.Options
	if s.Hermes != nil {
		if s.ports = tryPorts(ctx, *s.Hermes, s.Ports); s.ports.options == nil {
			return s.ports.errs[0]
		}
		options = s.ports.options
	}
	cluster, err := inspect.Open(ctx, options, brokerPatience)
	if err != nil {
		return err
	}
	defer cluster.Close()
	if s.topics, err = cluster.Topics(ctx, s.names...); err != nil {
		return err
	}
	if !s.IsHermes {
		if s.clusterID, err = cluster.ID(ctx); err != nil {
			return err
		}
	}
	// One limit for them all, or a coordinator that is away would be waited for again and again.
	ctx, cancel := context.WithTimeout(ctx, 2*brokerPatience)
	defer cancel()
	var work errgroup.Group
	work.SetLimit(groupsAtOnce)
	for _, g := range s.groups {
		work.Go(func() error {
			if g.commits, g.err = cluster.Commits(ctx, g.group, g.topic); len(g.commits) > 0 {
				g.starts, _ = cluster.Starts(ctx, g.topic) // Without them, no offset counts as expired.
			}
			return nil
		})
	}
	return work.Wait()
}

// expired returns how many offsets have left the topic before the group came to them.
func (g *groupSurvey) expired() (offsets int64) {
	for partition, commit := range g.commits {
		offsets += max(0, g.starts[partition]-commit)
	}
	return offsets
}

func (r *Report) endpoint(s *survey) {
	failure := Failed
	if !s.needed {
		failure = Warning
	}
	switch {
	case s.Err != nil && s.IsHermes:
		r.add(Failed, "settings", "hermes", "%v", s.Err)
	case s.Err != nil:
		r.add(Failed, "settings", s.Name, "%v", s.Err)
	case s.IsHermes:
		r.certificate("hermes", s.Hermes.Stores)
		if r.ports(s.ports, failure); s.ports.options != nil && s.err != nil {
			r.add(failure, "hermes", s.Name, "%v", s.err)
		}
		if !s.needed && s.err != nil {
			r.add(Warning, "hermes", s.Name, "no replication reads it, but `snconnect verify` has to; mend that, or correct its ports")
		}
	default:
		r.certificate(s.Label, s.Local.Stores)
		r.verdict("brokers", s.Name, s.err, "answer")
	}
}
