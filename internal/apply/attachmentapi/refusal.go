package attachmentapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// limits are known by their words, since their status is not documented.
var limits = []struct{ words, remedy string }{
	{"not an authorized file extension", "rename the file, or add its extension to the property glide.attachment.extensions"},
	{"invalid file type", "give the file the extension and the content_type of what it holds"},
	{"maximum attachment size", "the property com.glide.attachment.max_size sets the limit"},
}

// refusal judges a write's failure as apply.RefusalOrDenial does, and knows what is particular to files.
func refusal(err error) error {
	failure, ok := errors.AsType[*servicenow.Error](err)
	if !ok {
		return err
	}
	message, detail := failure.Words()
	for _, limit := range limits {
		if strings.Contains(strings.ToLower(message+" "+detail), limit.words) {
			return apply.Reject(apply.ClassRefused, "%w; %s", failure, limit.remedy)
		}
	}
	if failure.Status == http.StatusRequestEntityTooLarge {
		return apply.Reject(apply.ClassRefused, "%w; the file is above the limit of the instance, or of a gateway before it", failure)
	}
	switch failure.Kind {
	case servicenow.KindNotFound:
		return apply.Reject(apply.ClassNotFound, "%w", failure)
	case servicenow.KindUnknownTable:
		return apply.Reject(apply.ClassInvalid, "%w", failure)
	case servicenow.KindTableDenied:
		// A message names its record, and may name its table, so this may be its own fault. The Writer weighs it against the others.
		return apply.Denial(failure)
	default:
		return apply.RefusalOrDenial(err)
	}
}

// uploadRefusal asks the Table API about the record where a lost role draws the same answer as a bad message.
func (t *Target) uploadRefusal(ctx context.Context, at address, err error) error {
	kind := servicenow.KindOf(err)
	if kind == servicenow.KindUnknownTable && t.conf.Table != "" {
		return apply.Outage(err)
	}
	if kind != servicenow.KindNotFound && (kind != servicenow.KindTableDenied || t.conf.Table == "") {
		return refusal(err)
	}
	// The count is taken before ACLs, so it tells a hidden record from a missing one.
	page, readErr := t.client.ListOnce(ctx, servicenow.ListRequest{
		Table: RecordTable(at.table), Query: "sys_id=" + at.recordID, Fields: []string{"sys_id"}, Limit: 1, Count: true,
	})
	readFailure, _ := errors.AsType[*servicenow.Error](readErr)
	forbidden := readFailure != nil && readFailure.Status == http.StatusForbidden
	switch {
	case readErr != nil && !apply.NotOffered(readErr):
		return apply.Outage(fmt.Errorf("looking for the file's record: %w", readErr))
	case kind == servicenow.KindTableDenied && forbidden: // No message chose that table.
		return apply.Outage(err)
	case kind == servicenow.KindNotFound && (forbidden || page.Count > 0 || len(page.Rows) > 0):
		return apply.Denial(fmt.Errorf("%w; an upload takes the right to read and write its record", err))
	}
	return refusal(err)
}
