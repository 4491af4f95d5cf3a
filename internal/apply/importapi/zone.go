package importapi

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
	_ "time/tzdata" // A container may have no zone files.

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// ErrZoneUnknown says what it costs and how to mend it.
var ErrZoneUnknown = errors.New("the instance reads imported date-times in the user's time zone, and sys_user does not show which " +
	"that is, so they are sent in UTC; set a time zone on the user, or name the instance's in time_zone")

// UserZone returns the zone in the user's own record.
func UserZone(ctx context.Context, client *servicenow.Client) (*time.Location, error) {
	fields := []string{"time_zone"}
	page, err := client.ListOnce(ctx, servicenow.ListRequest{
		Table: "sys_user", Query: "sys_id=javascript:gs.getUserID()", Fields: fields, Keys: fields, Limit: 2,
	})
	switch {
	case err != nil && !apply.NotOffered(err):
		return nil, fmt.Errorf("reading the user's time zone: %w", err)
	case len(page.Rows) != 1 || page.Rows[0].Keys[0] == "":
		return nil, ErrZoneUnknown
	}
	zone, err := time.LoadLocation(page.Rows[0].Keys[0])
	if err != nil {
		return nil, ErrZoneUnknown
	}
	return zone, nil
}

// userZone is asked for only by rows that have a date-time.
type userZone struct {
	client   *servicenow.Client
	warnings *apply.Warnings
	fixed    *time.Location

	// stale makes the next row ask again.
	stale atomic.Bool
	// reading guards the rest, and is held across the request so that only one caller makes it.
	reading wait.Lock
	zone    *time.Location // nil until it is known
	readAt  time.Time
}

// recheck is for when the user has lost a role, which may be why the zone is unknown.
func (z *userZone) recheck() { z.stale.Store(true) }

// get keeps to the last zone that it knew when the user's record is withheld, as it is while a role is revoked.
func (z *userZone) get(ctx context.Context) (*time.Location, error) {
	if z.fixed != nil {
		return z.fixed, nil
	}
	if err := z.reading.Lock(ctx); err != nil {
		return nil, err
	}
	defer z.reading.Unlock()
	if stale := z.stale.Swap(false); time.Since(z.readAt) >= dictionaryRecheck || (stale && z.zone == nil) {
		switch zone, err := UserZone(ctx, z.client); {
		case err == nil:
			z.zone = zone
		case !errors.Is(err, ErrZoneUnknown):
			z.recheck()
			return nil, err
		}
		z.readAt = time.Now()
	}
	if z.zone == nil {
		z.warnings.Once("zone", "Date-times may be imported wrong: %v", ErrZoneUnknown)
		return time.UTC, nil
	}
	return z.zone, nil
}
