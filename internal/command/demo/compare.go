package demo

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
)

// compare returns the first difference between a table and what compaction would leave of a topic.
func compare(rows []fake.Row, records []*kgo.Record) error {
	latest := map[string][]byte{}
	for _, record := range records {
		if record.Value == nil {
			delete(latest, string(record.Key))
		} else {
			latest[string(record.Key)] = record.Value
		}
	}
	if len(latest) != len(rows) {
		return fmt.Errorf("the topic has %d live keys, and the table %d rows", len(latest), len(rows))
	}
	for _, row := range rows {
		value, found := latest[row["sys_id"]]
		if !found {
			return fmt.Errorf("row %s is not in the topic", row["sys_id"])
		}
		var sent map[string]string
		if err := json.Unmarshal(value, &sent); err != nil {
			return fmt.Errorf("the record of row %s is not a JSON row: %w", row["sys_id"], err)
		}
		for field, want := range row {
			if sent[field] != want {
				return fmt.Errorf("%s of row %s is %q in the topic and %q in the table", field, row["sys_id"], sent[field], want)
			}
		}
	}
	return nil
}

// countRepeats counts the records that say the same as the one before with their key.
func countRepeats(records []*kgo.Record) (repeats int) {
	previous := map[string]*kgo.Record{}
	for _, record := range records {
		if before := previous[string(record.Key)]; before != nil && string(before.Value) == string(record.Value) {
			repeats++
		}
		previous[string(record.Key)] = record
	}
	return repeats
}

// checkCreatedOnce returns the first alert that did not become exactly one of the rows.
func checkCreatedOnce(rows []fake.Row, alerts int) error {
	created := map[string]int{}
	for _, row := range rows {
		if id := row["correlation_id"]; strings.HasPrefix(id, alertPrefix) {
			created[id]++
		}
	}
	for i := range alerts {
		if id := fmt.Sprint(alertPrefix, i); created[id] != 1 {
			return fmt.Errorf("%s became %d incidents", id, created[id])
		}
	}
	if len(created) != alerts {
		return fmt.Errorf("%d alerts became incidents instead of %d", len(created), alerts)
	}
	return nil
}
