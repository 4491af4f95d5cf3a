package scan

import (
	"context"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// Matches are the first few rows in which a field has a value.
type Matches struct {
	// Rows have the source's keys.
	Rows []servicenow.Row
	// Hidden says that there are such rows, but that ACLs hide them all.
	Hidden bool
}

// Where looks for a value that few rows share, such as a number, whatever the table's filter. It finds nothing in a
// table that lacks the field, or where the user may not query it. The value must pass servicenow.CheckValue.
func Where(ctx context.Context, src *Source, field, value string) (Matches, error) {
	ask := func(value string) (servicenow.Page, error) {
		req := src.keysRequest(field+"="+value, sampleRows)
		req.Keys = append(slices.Clone(src.keys), field)
		req.Fields, req.Count = req.Keys, true
		answer, err := src.list(ctx, &req)
		if servicenow.IsRefusal(err) {
			return servicenow.Page{}, nil
		}
		return answer, err
	}
	answer, err := ask(value)
	if err != nil || len(answer.Rows) > 0 || answer.Count <= 0 {
		// The instance drops a term that it does not understand, and then answers with any rows.
		differs := func(row servicenow.Row) bool { return !strings.EqualFold(row.Keys[len(src.keys)], value) }
		return Matches{Rows: slices.DeleteFunc(answer.Rows, differs)}, err
	}
	// A dropped term would count as many for a value that no row has.
	control, err := ask("snconnect-no-such-value")
	return Matches{Hidden: err == nil && control.Count == 0}, err
}

// IDs returns those of the rows.
func (m Matches) IDs() (ids []string) {
	for _, row := range m.Rows {
		ids = append(ids, row.Keys[idKey])
	}
	return unique(ids)
}

// NumberField holds the number that people know a row by. In a view it has the id's prefix.
func (t Table) NumberField() string { return prefixOf(t.IDField) + "number" }
