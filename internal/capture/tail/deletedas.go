package tail

import (
	"context"

	"github.com/snconnect/snconnect/internal/capture/scan"
)

// DeletedAs returns the ids of the deleted rows, of any table, that the audit shows by this text. For a task that is its number.
func (r *AuditReader) DeletedAs(ctx context.Context, displayValue string) (ids []string, err error) {
	found, err := scan.Where(ctx, r.src, "display_value", displayValue)
	for _, row := range found.Rows {
		if row.Keys[rowKey] != "" {
			ids = append(ids, row.Keys[rowKey])
		}
	}
	return ids, err
}
