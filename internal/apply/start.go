package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// ErrPermanent marks a failure of Start that no retry can mend.
var ErrPermanent = errors.New("cannot write to ServiceNow")

// Start logs in and looks at each table. It writes nothing.
func (w *Writer) Start(ctx context.Context) error {
	for _, name := range w.conf.Tables {
		t := w.tables[name]
		err := t.probe(ctx)
		switch kind := servicenow.KindOf(err); {
		case kind == servicenow.KindUnknownTable,
			(kind == servicenow.KindCredentials || kind == servicenow.KindTLS) && !w.client.LoggedIn():
			return fmt.Errorf("%w: table %s: %w", ErrPermanent, name, err)
		case err != nil:
			return fmt.Errorf("table %s: %w", name, err)
		}
	}
	// Among several tables, some may never be looked up in.
	if w.conf.CorrelationField == "" || len(w.tables) != 1 {
		return nil
	}
	return w.checkLookup(ctx, w.tables[w.conf.Tables[0]])
}

func (w *Writer) checkLookup(ctx context.Context, t *table) error {
	dict, err := t.dictionary(ctx, dictionaryLife)
	if err != nil {
		return err
	}
	exists := definedIn(dict)
	if dict.Columns == nil && t.readable.Load() {
		fields := []string{"sys_id"}
		for _, path := range slices.Concat([]string{w.conf.CorrelationField}, w.conf.CorrelationQuery.Fields()) {
			name, _, _ := strings.Cut(path, ".")
			fields = append(fields, name)
		}
		page, err := w.client.ListOnce(ctx, servicenow.ListRequest{Table: t.name, Fields: fields, Limit: 1})
		if err != nil {
			return err
		}
		if len(page.Rows) > 0 {
			exists = membersOf(page.Rows[0].JSON).has
		}
	}
	if err := t.checkLookupFields(w.conf, exists); err != nil {
		return fmt.Errorf("%w: %w", ErrPermanent, err)
	}
	return nil
}
