// Package starter writes a first pipeline from the environment and from what the instance shows of some tables.
package starter

import (
	"context"
	"errors"
	"fmt"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/discover"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

// entry is one item of the pipeline's tables.
type entry struct {
	Name, IDField, CursorField string
	FullRefresh, Deletes       bool
	// Notes go above it, and may quote the instance.
	Notes []string
}

func (e *entry) note(text string) { e.Notes = append(e.Notes, text) }

func (e *entry) refreshInFull(why string) {
	e.FullRefresh, e.CursorField = true, ""
	e.note(why + " All rows are sent again every day, and deletes are not seen.")
}

// Write returns a pipeline that reads the tables. It fails, for each that it concerns, where the reader would.
func Write(ctx context.Context, client *servicenow.Client, tables []string) (string, error) {
	explorer := discover.New(client)
	var entries []*entry
	var problems []error
	for _, name := range tables {
		e, err := chooseCursor(ctx, explorer, name)
		if err != nil && !isOfOneTable(ctx, err) {
			return "", err
		}
		entries, problems = append(entries, e), append(problems, err)
	}
	if err := errors.Join(problems...); err != nil {
		return "", err
	}
	if err := probeAll(ctx, client, entries); err != nil {
		return "", err
	}
	return render(entries)
}

// isOfOneTable tells a failure after which other tables are worth trying from an outage or a refused login.
func isOfOneTable(ctx context.Context, err error) bool {
	return ctx.Err() == nil && (servicenow.KindOf(err) == 0 || servicenow.IsRefusal(err))
}

func probeAll(ctx context.Context, client *servicenow.Client, entries []*entry) error {
	conf := capture.Config{Client: client}
	for _, e := range entries {
		table := capture.TableConfig{Name: e.Name, IDField: e.IDField, CursorField: e.CursorField}
		if e.FullRefresh {
			table.FullRefresh = refreshInterval
		}
		conf.Tables = append(conf.Tables, table)
	}
	inspectors, err := capture.NewInspectors(conf)
	if err != nil {
		return err
	}
	var problems []error
	for n, e := range entries {
		err := e.probe(ctx, inspectors[n])
		if err == nil && !e.FullRefresh && e.IDField == "" && e.CursorField == "" {
			err = e.chooseDeletes(ctx, client, inspectors[n])
		}
		if err == nil {
			continue
		}
		if problems = append(problems, fmt.Errorf("table %s: %w", e.Name, err)); !isOfOneTable(ctx, err) {
			break
		}
	}
	return errors.Join(problems...)
}

// probe makes the reader's own start-up checks, and keeps its warnings as notes.
func (e *entry) probe(ctx context.Context, inspector *capture.Inspector) error {
	inspector.OnFinding = func(finding health.Finding) {
		if finding.Level >= health.Warning {
			e.note("Warning: " + finding.Text + ".")
		}
	}
	switch seen, err := inspector.Probe(ctx); {
	case err != nil:
		return err
	case seen == capture.AllRowsHidden:
		return errors.New("ACLs hide every row; grant the user a role that can read them")
	case seen == capture.NoRows:
		e.note("No rows show: there are none, or the user may not read them.")
	case !e.FullRefresh && !inspector.StampsProven():
		e.refreshInFull("No row has a value in " + inspector.Table.CursorField + ".")
	}
	return nil
}

// chooseDeletes turns them on unless the instance does not record them, or the user may not read the record.
func (e *entry) chooseDeletes(ctx context.Context, client *servicenow.Client, inspector *capture.Inspector) error {
	why, err := catalog.WhyUnaudited(ctx, client, e.Name)
	if err != nil {
		return err
	}
	if why != "" {
		e.note("Deletes are off: " + why + ".")
		return nil
	}
	err = inspector.ProbeDeletes(ctx)
	if e.Deletes = err == nil; err != nil && isOfOneTable(ctx, err) {
		e.note("Deletes are off: " + err.Error() + ".")
		return nil
	}
	return err
}
