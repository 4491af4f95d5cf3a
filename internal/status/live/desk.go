package live

import (
	"context"
	"fmt"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
)

// Desk takes requests for tables by their aliases, as a capture.Reader does.
type Desk interface {
	Pause(ctx context.Context, alias string) error
	Resume(ctx context.Context, alias string) error
	Resend(ctx context.Context, alias string, selection checkpoint.Selection) (id string, err error)
	Cancel(ctx context.Context, alias, id string) error
	Standing(ctx context.Context, alias string) (checkpoint.Standing, error)
}

// DeskOf fails for a table of another shard that has a cache of its own.
func (in *Input) DeskOf(table *capture.TableConfig) (Desk, error) {
	switch {
	case in.Shard.Reads(table):
		return in.Reader, nil
	case !in.HasBoard():
		return nil, fmt.Errorf("%s belongs to %s, whose cache is its own; ask that process", table.Alias, in.Shard.NameOf(table))
	}
	inbox := &checkpoint.Inbox{Cache: in.Config.Cache, Key: in.Config.InboxKey(), Warnf: in.Config.Log.Warnf}
	return otherShard{inbox, in.Config.CheckpointKeyOf(table)}, nil
}

// otherShard is the Desk of one table that this process's reader does not have.
type otherShard struct {
	inbox *checkpoint.Inbox
	key   string
}

func (s otherShard) Pause(ctx context.Context, _ string) error  { return s.inbox.Pause(ctx, s.key) }
func (s otherShard) Resume(ctx context.Context, _ string) error { return s.inbox.Resume(ctx, s.key) }

func (s otherShard) Resend(ctx context.Context, _ string, selection checkpoint.Selection) (string, error) {
	ids, err := s.inbox.Resend(ctx, s.key, selection)
	if err != nil {
		return "", err
	}
	return ids[0], nil
}

func (s otherShard) Cancel(ctx context.Context, _, id string) error {
	_, err := s.inbox.Cancel(ctx, s.key, id)
	return err
}

func (s otherShard) Standing(ctx context.Context, _ string) (checkpoint.Standing, error) {
	return s.inbox.Standing(ctx, s.key)
}
