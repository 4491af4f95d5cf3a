package check

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/apply/importapi"
	"github.com/snconnect/snconnect/internal/plugin/importoutput"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

func (c *checker) importWriter(ctx context.Context, w writer) {
	conf, _ := importoutput.Parse(w.parsed) // It has passed once.
	table := conf.Writer.Table
	_, readErr := list(ctx, w.client, table, "sys_id")
	switch {
	case readErr == nil:
		c.add(OK, "table", table, "can be read, which settles lost answers")
	case servicenow.KindOf(readErr) == servicenow.KindUnknownTable, !servicenow.IsRefusal(readErr):
		c.add(Failed, "table", table, "%v", readErr)
		return
	case conf.Writer.OnLostAnswer == importapi.LookUp:
		c.add(Warning, "table", table, "cannot be read, so a row whose answer is lost is reported as unknown; grant read access, "+
			"or set on_ambiguous_create: retry if every transform map coalesces")
	}
	definition := c.dictionary(ctx, w.client, table, "a misspelt field is dropped without a word")
	err := withTimeLimit(ctx, func(ctx context.Context) error { return importapi.TryAPI(ctx, w.client, table) })
	switch kind := servicenow.KindOf(err); {
	case definition != nil && !definition.IsStaging():
		c.add(Failed, "import", table, "%v", importapi.ErrNotStaging)
		return
	case err == nil:
		c.add(OK, "import", table, "the Import Set API lets the user in; the transform maps cannot be tried without writing")
	case kind == servicenow.KindTableDenied && readErr == nil:
		c.add(Failed, "import", table, "%v; %s", err, importapi.Remedy)
	default: // It may be only the look-up that is refused.
		c.add(Warning, "import", table, "the Import Set API could not be tried: %v; %s", err, importapi.Remedy)
	}
	if conf.Writer.Zone == nil && mayHaveDateTimes(definition) {
		c.importZone(ctx, w.client, table)
	}
}

func mayHaveDateTimes(definition *catalog.Definition) bool {
	return definition == nil || slices.ContainsFunc(slices.Collect(maps.Keys(definition.Columns)), func(name string) bool {
		return importapi.IsFeedDateTime(name, definition.Columns[name].Type)
	})
}

func (c *checker) importZone(ctx context.Context, client *servicenow.Client, table string) {
	var zone *time.Location
	err := withTimeLimit(ctx, func(ctx context.Context) (err error) {
		zone, err = importapi.UserZone(ctx, client)
		return err
	})
	if errors.Is(err, importapi.ErrZoneUnknown) {
		c.add(Warning, "time zone", table, "%v", err)
		return
	}
	c.verdict("time zone", table, err, "date-times are sent in the user's, %v", zone)
}
