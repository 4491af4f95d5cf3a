package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// These are the entries that stand beside one table's checkpoint for the sake of its resends. Unlike most of a Store's
// methods, theirs may be called from any goroutine.

const (
	receiptsSuffix = ".resent"
	// keptReceipts outlasts the requests, since every edit of the Inbox clears away those that have one.
	keptReceipts = 2 * MaxResends
)

func idsKey(table, id string) string { return table + ".resend-" + id }

// NamedBy returns the ids that a resend names.
func (s *Store) NamedBy(ctx context.Context, resend Resend) ([]string, error) {
	if resend.Named == 0 {
		return nil, nil
	}
	key := idsKey(s.key, resend.ID)
	list, err := readEntry[idList](ctx, s.cache, key)
	if err == nil && len(list.IDs) != resend.Named {
		err = fmt.Errorf("the cache entry %s cannot be read: %w", key, ErrDamaged)
	}
	return list.IDs, err
}

// Receipts returns those of the latest resends that have ended. Having their own entry, they outlast `checkpoint reset`.
func (s *Store) Receipts(ctx context.Context) ([]Receipt, error) {
	list, err := readEntry[receiptList](ctx, s.cache, s.key+receiptsSuffix)
	return list.Receipts, err
}

// AddReceipt is for the table's reader alone, one call at a time.
func (s *Store) AddReceipt(ctx context.Context, receipt Receipt) error {
	const longestFailure = 1000
	receipts, err := s.Receipts(ctx)
	if IsCacheFailure(err) {
		return err
	}
	receipt.Failure = fmt.Sprintf("%.*s", longestFailure, receipt.Failure)
	receipts = append(slices.DeleteFunc(receipts, func(r Receipt) bool { return r.ID == receipt.ID }), receipt)
	receipts = receipts[max(0, len(receipts)-keptReceipts):]
	return writeEntry(ctx, s.cache, s.key+receiptsSuffix, receiptList{Version: requestsVersion, Receipts: receipts})
}

// Stage is how far a resend has come.
type Stage string

// The stages.
const (
	// Stored is a resend that no reader has taken yet.
	Stored  Stage = "stored"
	Sending Stage = "sending"
	Done    Stage = "done"
	Dropped Stage = "dropped"
)

// ResendState describes one resend.
type ResendState struct {
	Receipt
	Stage Stage `json:"stage"`
	// Total is about how many Rows there will be, or 0 while that is unknown.
	Total int `json:"total"`
	// Missing counts the ids whose rows were not found, and that wait for another look.
	Missing int `json:"missing,omitempty"`
}

// Standing is what has become of a table's requests. A cancelled resend is not among them.
type Standing struct {
	Paused  bool          `json:"paused"`
	Resends []ResendState `json:"resends"`
}

// Standing describes the requests of the table whose checkpoint has a key, as far as the cache knows.
func (in *Inbox) Standing(ctx context.Context, table string) (Standing, error) {
	// A resend gains its receipt before it leaves the other two, so in this order none is missed.
	store := NewStore(in.Cache, table)
	requests, err := in.Read(ctx)
	if err != nil && !errors.Is(err, ErrDamaged) {
		return Standing{}, err
	}
	stored, err := store.read(ctx)
	if IsCacheFailure(err) {
		return Standing{}, err
	}
	receipts, err := store.Receipts(ctx)
	if err != nil && !errors.Is(err, ErrDamaged) {
		return Standing{}, err
	}
	standing := Standing{Paused: requests.Tables[table].IsPaused(), Resends: []ResendState{}}
	for _, receipt := range receipts {
		state := ResendState{Receipt: receipt, Stage: Done, Total: receipt.Rows}
		if receipt.Failure != "" {
			state.Stage = Dropped
		}
		standing.Resends = append(standing.Resends, state)
	}
	for _, resend := range requests.Tables[table].Resends {
		if slices.ContainsFunc(receipts, func(r Receipt) bool { return r.ID == resend.ID }) {
			continue
		}
		state := ResendState{Receipt: Receipt{ID: resend.ID}, Stage: Stored, Total: resend.Named}
		if left := stored.Resend(resend.ID); left != nil {
			state.Stage, state.Tally, state.Total, state.Missing = Sending, left.Tally, left.Total, len(left.Missing)
		}
		standing.Resends = append(standing.Resends, state)
	}
	return standing, nil
}
