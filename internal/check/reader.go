package check

import (
	"context"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

func (c *checker) reader(ctx context.Context, source *pipeline.Source) {
	conf := source.Reader
	c.warn("settings", source.String(), source.Warnings)
	if !c.login(ctx, source.Component, conf.Client, conf.Tables[0].Name) {
		return
	}
	inspectors, err := capture.NewInspectors(conf)
	if err != nil {
		c.add(Failed, "settings", source.String(), "%v", err)
	}
	for _, inspector := range inspectors {
		if c.table(ctx, conf.Client, inspector) {
			c.dictionary(ctx, conf.Client, inspector.Table.Name, "field names can be checked only against rows, and values cannot be typed")
		}
	}
	c.requests(source.String(), conf)
}

// step runs one of the reader's own probes, and reports the warnings that the reader would log.
func (c *checker) step(ctx context.Context, i *capture.Inspector, check string, probe attempt) (passed, clean bool) {
	var warnings []string
	i.OnFinding = func(finding health.Finding) {
		if finding.Level >= health.Warning {
			warnings = append(warnings, finding.Text)
		}
	}
	if err := withTimeLimit(ctx, probe); err != nil {
		c.add(Failed, check, i.Table.Alias, "%v", err)
		return false, false
	}
	c.warn(check, i.Table.Alias, warnings)
	return true, len(warnings) == 0
}

// table reports whether the table can be read at all.
func (c *checker) table(ctx context.Context, client *servicenow.Client, i *capture.Inspector) bool {
	alias := i.Table.Alias
	var seen capture.Visibility
	passed, clean := c.step(ctx, i, "table", func(ctx context.Context) (err error) {
		seen, err = i.Probe(ctx)
		return err
	})
	switch {
	case !passed:
		return false
	case seen == capture.AllRowsHidden:
		c.add(Failed, "hidden", alias, "ACLs hide every row; grant the user a role that can read them")
	case seen == capture.NoRows:
		c.add(Warning, "table", alias, "shows no rows: it is empty, or the user may not read it. Range rights can be tried only once it has one")
	default:
		c.add(OK, "table", alias, "can be read")
		if clean && (!i.Table.Filter.IsZero() || len(i.Table.Fields) > 0) {
			c.add(OK, "fields", alias, "every field in query and fields exists")
		}
		if i.StampsProven() {
			c.add(OK, "ranges", alias, "range queries work, with times in UTC")
		} else if i.Table.FullRefresh > 0 {
			c.add(OK, "ranges", alias, "range queries on %s work", i.Table.IDField)
		} else {
			c.add(Warning, "ranges", alias, "no row has a %s, so range rights on it and the user's time zone could not be tried; "+
				"check again once one has, or correct cursor_field", i.Table.CursorField)
		}
		c.hiddenShare(ctx, i)
		if i.StampsProven() {
			c.pollTime(ctx, i)
		}
	}
	if i.Table.Deletes != capture.DeletesOff {
		c.audit(ctx, client, i)
	}
	return true
}

func (c *checker) audit(ctx context.Context, client *servicenow.Client, i *capture.Inspector) {
	var unaudited string
	_, clean := c.step(ctx, i, "audit", func(ctx context.Context) (err error) {
		if err = i.ProbeDeletes(ctx); err == nil {
			unaudited, err = catalog.WhyUnaudited(ctx, client, i.Table.Name)
		}
		return err
	})
	if unaudited != "" {
		c.add(Warning, "audit", i.Table.Alias, "deletes will probably send nothing: %s. Have the instance audit them, "+
			"or remove rows that have gone with `snconnect verify --repair`", unaudited)
	} else if clean {
		c.add(OK, "audit", i.Table.Alias, "its deletes can be read from sys_audit_delete")
	}
}

func (c *checker) hiddenShare(ctx context.Context, i *capture.Inspector) {
	var share scan.HiddenShare
	passed, _ := c.step(ctx, i, "query", func(ctx context.Context) (err error) {
		share, err = i.HiddenShare(ctx)
		return err
	})
	alias, rows := i.Table.Alias, "its rows, which are too many to count"
	if share.Total >= 0 {
		rows = "its " + humanize.Comma(int64(share.Total)) + " rows"
	}
	switch {
	case !passed:
	case share.Total == 0:
		c.add(Warning, "query", alias, "matches no row; check its values, since some instances answer an invalid query with none")
	case share.Cap > 0:
		c.add(Warning, "limit", alias, "a page of %d rows came back with %d, because sysparm_limit is lowered on the way; the share "+
			"that ACLs hide cannot be told until it is let through, or page_size is at most that", i.Table.PageSize, share.Cap)
	case share.Hidden > 0:
		c.add(Warning, "hidden", alias, "ACLs hide about %.1f%% of %s (%d of the first %d), and those are never sent; if they "+
			"should be, grant the user a role that can read them", 100*float64(share.Hidden)/float64(share.Of), rows, share.Hidden, share.Of)
	default:
		c.add(OK, "hidden", alias, "ACLs hide none of the first %d of %s", share.Of, rows)
	}
}

func (c *checker) pollTime(ctx context.Context, i *capture.Inspector) {
	var took time.Duration
	passed, _ := c.step(ctx, i, "poll", func(ctx context.Context) (err error) {
		took, err = i.TimeEmptyPoll(ctx)
		return err
	})
	switch took = took.Round(time.Millisecond); {
	case !passed:
	case took >= scan.SlowPoll:
		c.add(Warning, "poll", i.Table.Alias, "finding that nothing has changed takes %v, so polls will be spaced out to take a "+
			"fifth of the time; add an index on %s to %s", took, i.Table.CursorField, i.Table.Name)
	default:
		c.add(OK, "poll", i.Table.Alias, "finding that nothing has changed takes %v", took)
	}
}
