package cmdbapi

import (
	"cmp"
	"strings"
)

// Items is what became of each item of a message, in its order. It is the Details of a Result.
type Items []Item

// Item has an Operation and a SysID only if the instance said that it wrote the CI, which it may do for part of a failed message.
type Item struct {
	Class     string    `json:"class"`
	NativeKey string    `json:"source_native_key,omitempty"`
	Operation string    `json:"operation,omitempty"`
	SysID     string    `json:"sys_id,omitempty"`
	Errors    []Problem `json:"errors,omitempty"`
	Warnings  []Problem `json:"warnings,omitempty"`
}

// ReportField implements apply.Details.
func (Items) ReportField() string { return "items" }

// String is for preview.
func (items Items) String() string {
	var words []string
	for _, item := range items {
		words = append(words, strings.TrimSpace(cmp.Or(item.Operation, "fails")+" "+item.Class+" "+item.SysID))
	}
	return strings.Join(words, ", ")
}

// items is empty if the instance gave no result for any.
func (w *write) items() Items {
	if len(w.answer.Items) == 0 {
		return nil
	}
	items := make(Items, len(w.payload.Items))
	for i, sent := range w.payload.Items {
		items[i] = Item{Class: sent.Class, NativeKey: string(sent.Source.NativeKey)}
	}
	for _, r := range w.answer.Items {
		item := &items[r.Inputs[0]]
		if !r.written() {
			item.Errors = w.quoteAll(r.problems())
			continue
		}
		item.Operation, item.Warnings = r.Operation, w.quoteAll(r.Warnings)
		if r.hasID() {
			item.SysID = r.SysID
		}
	}
	return items
}

func (w *write) quoteAll(problems []Problem) (quoted []Problem) {
	for _, p := range problems {
		quoted = append(quoted, w.quote(p))
	}
	return quoted
}
