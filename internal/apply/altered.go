package apply

import (
	"context"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// rememberAlteredKey notes a new record that no look-up will find, because its business key was cut short or dropped.
func (j *job) rememberAlteredKey(record body) {
	name := j.w.conf.CorrelationField
	if j.byCorrelation && record.has(name) && slices.ContainsFunc(notStored(j.fields, record), func(f field) bool { return f.name == name }) {
		j.w.altered.put(j.correlationKey(), j.result.SysID)
	}
}

// checkKeyFits follows a look-up that found nothing, and rejects the message if its record may exist all the same. A
// value is not rejected for its length alone, since many columns hold more than their max_length.
func (j *job) checkKeyFits(ctx context.Context, value string, maxLength int) error {
	name := j.w.conf.CorrelationField
	if id, ok := j.w.altered.get(j.correlationKey()); ok {
		return reject(ClassInvalid, "the instance did not store this %s as it was sent when it created record %s, so no look-up finds "+
			"that; use a value that fits the column, such as a hash, and let the user write the field", name, id)
	}
	letters := []rune(value)
	if maxLength <= 0 || len(letters) <= maxLength {
		return nil
	}
	cut := string(letters[:maxLength])
	page, err := j.listByCorrelation(ctx, cut)
	if err == nil && slices.ContainsFunc(page.Rows, func(row servicenow.Row) bool {
		return strings.EqualFold(strings.TrimSpace(row.Keys[1]), strings.TrimSpace(cut))
	}) {
		return reject(ClassInvalid, "%s holds only %d characters, and a record has this value cut to that, which may or may not be "+
			"the message's; use a shorter value, such as a hash, or widen the column", name, maxLength)
	}
	return err
}
