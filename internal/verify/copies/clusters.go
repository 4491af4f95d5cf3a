package copies

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/hermes"
	"github.com/snconnect/snconnect/internal/inspect"
	"github.com/snconnect/snconnect/internal/replicate"
)

// brokerPatience is longer than a dial may take, so that one blocked port does not pass for a whole cluster.
const brokerPatience = 15 * time.Second

// cluster is an endpoint that answers.
type cluster struct {
	*inspect.Cluster
	// identity names it in the loop guard's header.
	identity string
}

// clusters lacks the endpoints that did not answer.
type clusters map[*replicate.Endpoint]*cluster

// connect tries all endpoints at once, and each only once, so that a dead cluster costs one wait however many replications it has.
func connect(ctx context.Context, routes []replicate.Route) (_ clusters, failures []string) {
	var endpoints []*replicate.Endpoint
	for _, route := range routes {
		for _, endpoint := range slices.Concat(route.Sources, route.Destinations) {
			if !slices.Contains(endpoints, endpoint) {
				endpoints = append(endpoints, endpoint)
			}
		}
	}
	opened, errs := make([]*cluster, len(endpoints)), make([]error, len(endpoints))
	var tries sync.WaitGroup
	for i, endpoint := range endpoints {
		tries.Go(func() { opened[i], errs[i] = open(ctx, endpoint) })
	}
	tries.Wait()
	all := clusters{}
	for i, endpoint := range endpoints {
		if errs[i] == nil {
			all[endpoint] = opened[i]
		} else {
			failures = append(failures, fmt.Sprintf("cannot reach %s: %v", endpoint.Name, errs[i]))
		}
	}
	return all, failures
}

func open(ctx context.Context, endpoint *replicate.Endpoint) (*cluster, error) {
	if endpoint.Err != nil {
		return nil, endpoint.Err
	}
	opened, err := inspect.Open(ctx, endpoint.Options, brokerPatience)
	if err != nil {
		return nil, err
	}
	c := &cluster{Cluster: opened, identity: hermes.Identity}
	if endpoint.IsHermes {
		return c, nil
	}
	if c.identity, err = opened.ID(ctx); err != nil {
		opened.Close()
		return nil, err
	}
	return c, nil
}

// localIDs gives the id of a replication's local cluster, and "" if that is not among the routes or did not answer.
func (all clusters) localIDs(routes []replicate.Route) func(*replicate.Replication) string {
	ids := map[*replicate.Replication]string{}
	for _, route := range routes {
		if local := all[route.Local()]; local != nil {
			ids[route.Replication] = local.identity
		}
	}
	return func(r *replicate.Replication) string { return ids[r] }
}

func (all clusters) close() {
	for _, c := range all {
		c.Close()
	}
}
