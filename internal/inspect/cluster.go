// Package inspect looks at a Kafka cluster's topics, groups and records for check and verify. It creates no topic, joins no
// group and commits nothing, and since a person is waiting it gives up soon.
package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/kafka"
)

// Cluster is safe for concurrent use.
type Cluster struct {
	options  []kgo.Opt
	patience time.Duration
	client   *kgo.Client
	admin    *kadm.Client
}

// Open returns once a broker has let the client in. Patience bounds that, and each later question.
func Open(ctx context.Context, options []kgo.Opt, patience time.Duration) (*Cluster, error) {
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	c := &Cluster{options: slices.Clip(options), patience: patience, client: client, admin: kadm.NewClient(client)}
	// Ping gives the cause at once; a request would retry until its deadline and report only that.
	if err := c.ask(ctx, client.Ping); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close ends the connections.
func (c *Cluster) Close() { c.client.Close() }

// ID returns the id that the brokers give their cluster.
func (c *Cluster) ID(ctx context.Context) (id string, err error) {
	err = c.ask(ctx, func(ctx context.Context) error {
		metadata, err := c.admin.BrokerMetadata(ctx)
		id = metadata.Cluster
		return err
	})
	return id, err
}

// ask limits the time that a question takes, and adds the remedy to its error.
func (c *Cluster) ask(ctx context.Context, question func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	err := question(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %v; check the address, and that firewalls let this machine reach it", c.patience)
	}
	return kafka.Explain(err)
}
