package checkpoint

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"
)

// These are the changes that people make to an Inbox. Each takes the key of a table's checkpoint.

// Requests that are refused as things stand.
var (
	ErrNoSuchResend   = errors.New("the table has no such resend under way")
	ErrTooManyResends = fmt.Errorf("a table can have %d resends under way; let some end, or cancel them", MaxResends)
)

// Pause leaves a table that is paused as it is.
func (in *Inbox) Pause(ctx context.Context, table string) error {
	return in.edit(ctx, table, func(asked *TableRequests) error {
		if !asked.IsPaused() {
			asked.PausedAt = time.Now().UTC().Truncate(time.Second)
		}
		return nil
	})
}

// Resume leaves a table that is not paused as it is.
func (in *Inbox) Resume(ctx context.Context, table string) error {
	return in.edit(ctx, table, func(asked *TableRequests) error {
		asked.PausedAt = time.Time{}
		return nil
	})
}

// Resend stores a resend for each selection, or none of them, and returns their ids.
func (in *Inbox) Resend(ctx context.Context, table string, selections ...Selection) (ids []string, err error) {
	var resends []Resend
	for _, selection := range selections {
		if err := selection.Check(); err != nil {
			return nil, err
		}
		resend := Resend{ID: rand.Text(), Selection: selection, Named: len(selection.IDs)}
		resend.IDs = nil
		resends, ids = append(resends, resend), append(ids, resend.ID)
	}
	for i, selection := range selections {
		if len(selection.IDs) == 0 {
			continue
		}
		if err := writeEntry(ctx, in.Cache, idsKey(table, ids[i]), idList{Version: requestsVersion, IDs: selection.IDs}); err != nil {
			return nil, err
		}
	}
	err = in.edit(ctx, table, func(asked *TableRequests) error {
		asked.Resends = slices.DeleteFunc(asked.Resends, func(r Resend) bool { return slices.Contains(ids, r.ID) })
		if asked.Resends = append(asked.Resends, resends...); len(asked.Resends) > MaxResends {
			return ErrTooManyResends
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return ids, nil
}

// Cancel takes back the resend with an id, or all of the table's if that is empty. It returns the ids of those it took back.
func (in *Inbox) Cancel(ctx context.Context, table, id string) (cancelled []string, err error) {
	err = in.edit(ctx, table, func(asked *TableRequests) error {
		cancelled = nil
		asked.Resends = slices.DeleteFunc(asked.Resends, func(r Resend) bool {
			matches := id == "" || r.ID == id
			if matches {
				cancelled = append(cancelled, r.ID)
			}
			return matches
		})
		if id != "" && len(cancelled) == 0 {
			return fmt.Errorf("%w as %.40q; it may have ended, and `snconnect status` lists the others", ErrNoSuchResend, id)
		}
		return nil
	})
	return cancelled, err
}
