package attachmentapi

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Config holds what is the same for all messages.
type Config struct {
	// Table is the parents' table, or "" if each message names its own.
	Table      string
	SettleTime time.Duration
}

// Target implements apply.Target.
type Target struct {
	client *servicenow.Client
	conf   Config
	recent *recent
	// began is the latest time at which a process that crashed can have sent the same messages.
	began time.Time
}

// New makes no request.
func New(client *servicenow.Client, conf Config) *Target {
	return &Target{client: client, conf: conf, recent: &recent{settleTime: conf.SettleTime}, began: time.Now()}
}

// Carrier sends each file by itself.
func (t *Target) Carrier() apply.Carrier { return apply.Direct(t.client) }

// Probe lists attachments, which every write does first.
func (t *Target) Probe(ctx context.Context, _ string) error { return Probe(ctx, t.client) }

// Start fails for good on a login or a certificate that has never worked, and on a fixed table that does not exist.
func (t *Target) Start(ctx context.Context) error {
	switch err := Probe(ctx, t.client); {
	case err == nil:
		return t.checkTable(ctx)
	case neverWorked(t.client, err):
		return fmt.Errorf("%w: %w", apply.ErrPermanent, err)
	default:
		return fmt.Errorf("attachments cannot be listed, without which a file could be stored twice: %w", err)
	}
}

// checkTable lets any other failure pass, since the Attachment API may serve a user whom the Table API does not.
func (t *Target) checkTable(ctx context.Context) error {
	if t.conf.Table == "" {
		return nil
	}
	_, err := t.client.ListOnce(ctx, servicenow.ListRequest{Table: RecordTable(t.conf.Table), Fields: []string{"sys_id"}, Limit: 1})
	if servicenow.KindOf(err) == servicenow.KindUnknownTable {
		return fmt.Errorf("%w: table %s: %w", apply.ErrPermanent, t.conf.Table, err)
	}
	return nil
}

func neverWorked(client *servicenow.Client, err error) bool {
	kind := servicenow.KindOf(err)
	return (kind == servicenow.KindCredentials || kind == servicenow.KindTLS) && !client.LoggedIn()
}

// Plan orders a message by its key, and among those for the same file of the same record.
func (t *Target) Plan(m Message) apply.Plan {
	m, err := m.checked()
	m.Err = cmp.Or(m.Err, err)
	at := address{m.Table, m.SysID, m.FileName}
	table := Table
	if m.Err == nil {
		table = cmp.Or(m.Table, Table)
	}
	var write apply.Write = &upload{target: t, at: at, contentType: m.ContentType, body: m.Body}
	verb := apply.VerbCreate
	if m.Operation == Delete {
		write, verb = &removal{target: t, at: at}, apply.VerbDelete
	}
	plan := m.Plan(table, write, m.Operation, at.key())
	plan.Keys, plan.Record, plan.Verb = append(plan.Keys, at.key()), at.key(), verb
	return plan
}

// look lists the files at an address, and lists them again if an upload whose answer was lost may be slow to show.
func (t *Target) look(ctx context.Context, sender *apply.Sender, at address, found func(listing) (bool, error)) error {
	// Until the last writes of another process show, a list may lack a file that it uploaded, or have one that it deleted.
	for _, followed := range []time.Time{t.began, sender.TakenOver()} {
		if err := sender.AwaitVisible(ctx, followed); err != nil {
			return err
		}
	}
	var lost time.Time
	if u := sender.Unconfirmed(apply.VerbCreate); u != nil && u.MayHaveRun {
		lost = u.LastEnded
	}
	return sender.Search(ctx, lost, func() (bool, error) {
		changes := t.recent.since(at)
		listed, err := listAt(ctx, t.client, at)
		if err != nil {
			return false, apply.Outage(fmt.Errorf("listing the record's attachments: %w", err))
		}
		listed.files = amended(listed.files, changes)
		return found(listed)
	})
}

// result keeps a table that a message has named out of the metrics until the instance has shown that it exists.
func (t *Target) result(operation string, at address, file File, outcome apply.Outcome, rejection *apply.Rejection) apply.Result {
	result := apply.Result{Operation: operation, Outcome: outcome, SysID: file.SysID, UnlistedTable: at.table}
	if at.table == t.conf.Table || at.table == "" || rejection == nil && file.SysID != "" {
		result.Table, result.UnlistedTable = cmp.Or(at.table, Table), ""
	}
	if operation == Delete && at.name == "" {
		file.SysID = at.recordID
	} else {
		file.Table, file.RecordID, file.Name = at.table, cmp.Or(file.RecordID, at.recordID), cmp.Or(file.Name, at.name)
	}
	result.Details = file
	if rejection != nil {
		return result.Failed(fmt.Sprintf("%s of %.120q", operation, cmp.Or(at.name, at.recordID)), rejection)
	}
	return result
}
