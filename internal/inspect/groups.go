package inspect

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Commits are, by partition, the offsets from which a group would read on.
type Commits map[int32]int64

// Commits returns a group's offsets in one topic. A partition for which it has none is left out.
func (c *Cluster) Commits(ctx context.Context, group, topic string) (Commits, error) {
	commits := Commits{}
	err := c.ask(ctx, func(ctx context.Context) error {
		fetched, err := c.admin.FetchOffsets(ctx, group)
		if isNoGroup(err) {
			return nil
		}
		for partition, commit := range fetched[topic] {
			if err = cmp.Or(err, commit.Err); commit.At >= 0 {
				commits[partition] = commit.At
			}
		}
		return err
	})
	return commits, err
}

// HasMembers reports whether anything is reading in the group.
func (c *Cluster) HasMembers(ctx context.Context, group string) (has bool, err error) {
	err = c.ask(ctx, func(ctx context.Context) error {
		described, err := c.admin.DescribeGroups(ctx, group)
		if err = cmp.Or(err, described[group].Err); isNoGroup(err) {
			return nil
		}
		has = len(described[group].Members) > 0
		return err
	})
	return has, err
}

// isNoGroup is how some brokers answer for a group that has never been used. Others describe an empty one.
func isNoGroup(err error) bool { return errors.Is(err, kerr.GroupIDNotFound) }
