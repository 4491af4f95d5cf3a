// Package importapi is the apply.Target for the Import Set API. One message is one staging row, which the instance transforms
// before it answers.
//
// A row is the message in the staging table's terms, and Transforms are the verdicts on it. The API has no way to make a repeat
// harmless, so after a lost answer a search looks for the row in the staging table, helped by what recentRows remembers.
package importapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/flat"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// LostAnswerPolicy says what follows a request that may or may not have run.
type LostAnswerPolicy string

// The policies.
const (
	// LookUp searches the staging table, and reports the row as unknown if that cannot tell.
	LookUp LostAnswerPolicy = "staging_lookup"
	// Retry sends the row again, which is harmless only if every map coalesces.
	Retry LostAnswerPolicy = "retry"
)

// Config is a Target's settings.
type Config struct {
	Table        string
	BatchAPI     bool
	OnLostAnswer LostAnswerPolicy
	// Zone is the one in which the instance reads date-times. Nil asks the instance for the user's.
	Zone *time.Location
	// GracePeriod is how long a row that cannot be looked for waits for another to show whether the user's role is revoked.
	GracePeriod time.Duration
}

// Target implements apply.Target.
type Target struct {
	conf     Config
	carrier  apply.Carrier
	staging  *staging
	zone     *userZone
	recent   *recentRows
	warnings *apply.Warnings
	role     role
}

// New makes no request. conf.Table must have passed servicenow.CheckTableName.
func New(client *servicenow.Client, conf Config, log apply.Logger) *Target {
	warnings := apply.NewWarnings(log)
	t := &Target{
		conf: conf, carrier: apply.Direct(client), staging: newStaging(client, conf.Table), recent: newRecentRows(), warnings: warnings,
		zone: &userZone{client: client, warnings: warnings, fixed: conf.Zone},
	}
	if conf.BatchAPI {
		t.carrier = apply.BatchAPI(client, log)
	}
	return t
}

// Carrier is the Batch API if the config asks for that.
func (t *Target) Carrier() apply.Carrier { return t.carrier }

// Probe reads one staging row.
func (t *Target) Probe(ctx context.Context, _ string) error { return t.staging.probe(ctx) }

// Start makes sure, as far as the user's rights allow, that the table is a staging table.
func (t *Target) Start(ctx context.Context) error {
	err := t.staging.probe(ctx)
	if err == nil {
		err = t.checkDefinition(ctx)
	}
	switch kind := servicenow.KindOf(err); {
	case err == nil:
		return nil
	case kind == servicenow.KindUnknownTable, errors.Is(err, ErrNotStaging),
		(kind == servicenow.KindCredentials || kind == servicenow.KindTLS) && !t.staging.client.LoggedIn():
		return fmt.Errorf("%w: table %s: %w", apply.ErrPermanent, t.conf.Table, err)
	}
	return fmt.Errorf("table %s: %w", t.conf.Table, err)
}

// ErrNotStaging is for a table that exists.
var ErrNotStaging = errors.New("it is not a staging table; name the source table of a transform map, " +
	"or write to this one with the servicenow_table output")

func (t *Target) checkDefinition(ctx context.Context) error {
	dict, err := t.staging.dictionary(ctx, dictionaryLife)
	if err != nil || dict.Columns == nil || dict.Partial || dict.IsStaging() {
		return err
	}
	// The API has the last word.
	if refusal := TryAPI(ctx, t.staging.client, t.conf.Table); servicenow.IsRefusal(refusal) {
		return ErrNotStaging
	}
	return nil
}

var blamesSetup = regexp.MustCompile(`(?i)staging table|does not represent any resource|import_transformer`)

// refusesEveryRow tells a refusal of the user or the table from one of a row.
func (t *Target) refusesEveryRow(ctx context.Context, refusal *servicenow.Error) bool {
	if class := apply.Classify(refusal); class == apply.ClassBusinessRule || class == apply.ClassDataPolicy {
		return false
	}
	message, detail := refusal.Words()
	return refusal.Kind != servicenow.KindRefused || blamesSetup.MatchString(message+" "+detail) ||
		apply.SameRefusal(refusal, TryAPI(ctx, t.staging.client, t.conf.Table))
}

// ruleOutOutage comes before giving up on a search, so that the stream holds instead of draining.
func (t *Target) ruleOutOutage(ctx context.Context, doubt error, lostAt time.Time) error {
	err := TryAPI(ctx, t.staging.client, t.conf.Table)
	switch failure, _ := errors.AsType[*servicenow.Error](err); {
	case failure != nil && failure.Status == http.StatusForbidden && t.role.mayBeRevoked(time.Since(lostAt) < t.conf.GracePeriod):
		return fmt.Errorf("%w; %s", err, Remedy)
	case err != nil && !apply.NotOffered(err):
		return err
	case !errors.Is(doubt, errUnreadable):
		return nil
	}
	if err := t.staging.probe(ctx); err != nil || !t.staging.readable.Load() {
		return err
	}
	return errors.New("the staging table has only just become readable")
}

// Plan orders a message by its key. Equal rows also go one at a time, since a search could not tell them apart.
func (t *Target) Plan(m apply.Message) apply.Plan {
	w := &write{target: t}
	if m.Tombstone {
		m.Err = errors.New("an import set cannot delete, so a tombstone is no row; map it to a row that retires the record, or drop it")
	}
	if m.Err == nil {
		w.object, m.Err = flat.Parse(m.Body)
	}
	plan := m.Plan(t.conf.Table, w)
	if m.Err == nil {
		w.content = contentOf(w.object, nil)
		plan.Keys = append(plan.Keys, w.content)
	}
	return plan
}
