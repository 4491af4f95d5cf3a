package fake

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// renderer writes records as the request's parameters ask.
type renderer struct {
	in       *Instance
	table    *table
	fields   []field
	named    bool   // sysparm_fields was given
	display  string // false, true or all
	linkBase string // empty when links are excluded
	own      []*cell
	values   int // how many it has written
}

type field struct {
	name string
	path path
}

func (in *Instance) newRenderer(t *table, req *Request) *renderer {
	w := &renderer{in: in, table: t, named: len(req.Fields) > 0, display: strings.ToLower(req.Params.Get("sysparm_display_value"))}
	if !req.flag("sysparm_exclude_reference_link") {
		base := appendString(nil, req.origin+"/api/now/table/")
		w.linkBase = string(base[:len(base)-1])
	}
	if !w.named {
		w.fields = allFields(t)
	}
	for i, name := range req.Fields {
		p, known := in.resolve(t, name)
		if known && !p.table.hidesField(p.column.Name) && !slices.Contains(req.Fields[:i], name) {
			w.fields = append(w.fields, field{name, p})
		}
	}
	return w
}

func allFields(t *table) []field {
	fields := make([]field, 0, len(t.columns))
	for _, c := range t.columns {
		if !t.hidesField(c.Name) {
			fields = append(fields, field{c.Name, path{table: t, column: c}})
		}
	}
	return fields
}

func (w *renderer) dropField(name string) {
	w.named = true
	w.fields = slices.DeleteFunc(slices.Clone(w.fields), func(f field) bool { return f.name == name })
}

func (w *renderer) appendRecord(out []byte, r *Record) []byte {
	fields := w.fields
	if r.class != w.table && !w.named && w.in.settings.SubclassColumns {
		fields = allFields(r.class)
	}
	// Spreading the record's own cells by slot spares a search for each field.
	if w.own == nil {
		w.own = make([]*cell, len(w.table.store.slots))
	}
	for i := range r.own {
		w.own[r.own[i].slot] = &r.own[i]
	}
	raw, start := w.display != "true" && w.display != "all", len(out)
	out = append(out, '{')
	for i := range fields {
		f := &fields[i]
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, '"'), f.name...), '"', ':')
		c := f.path.column
		switch direct := raw && len(f.path.hops) == 0 && c.kind != kindReference && c.slot >= fixedSlots; {
		case direct && w.own[c.slot] != nil:
			out = appendString(out, c.shown(w.own[c.slot].value))
		case direct && r.shared != nil && c.slot < len(r.shared.quoted) && r.shared.quoted[c.slot] != "":
			out = append(out, r.shared.quoted[c.slot]...)
		case direct:
			out = appendString(out, c.shown(""))
		default:
			out = w.appendValue(out, c, f.path.record(r))
		}
	}
	for _, c := range r.own {
		w.own[c.slot] = nil
	}
	w.values += len(fields)
	if w.in.settings.UnescapedControls {
		out = append(out[:start], unescapeControls.Replace(string(out[start:]))...)
	}
	return append(out, '}')
}

// unescapeControls undoes the escapes of the control characters that have no short form such as \n.
var unescapeControls = func() *strings.Replacer {
	pairs := []string{`\\`, `\\`} // so that an escaped backslash starts no escape
	for c := range rune(' ') {
		pairs = append(pairs, fmt.Sprintf(`\u%04x`, c), string(c))
	}
	return strings.NewReplacer(pairs...)
}()

// appendValue writes one field of r, which is nil where a dot-walk led nowhere.
func (w *renderer) appendValue(out []byte, c *column, r *Record) []byte {
	var value, shown string
	if r != nil {
		value = c.read(r)
		if w.display == "true" || w.display == "all" {
			shown = w.in.displayValue(c, r)
		}
	}
	linked := c.kind == kindReference && value != "" && w.linkBase != ""
	switch {
	case w.display == "all":
		out = appendString(append(out, `{"display_value":`...), shown)
		if linked {
			out = w.appendLink(append(out, ','), c, value)
		}
		return append(appendString(append(out, `,"value":`...), value), '}')
	case w.display == "true" && linked:
		out = appendString(append(out, `{"display_value":`...), shown)
		return append(w.appendLink(append(out, ','), c, value), '}')
	case w.display == "true":
		return appendString(out, shown)
	case linked:
		out = w.appendLink(append(out, '{'), c, value)
		return append(appendString(append(out, `,"value":`...), value), '}')
	}
	return appendString(out, value)
}

func (w *renderer) appendLink(out []byte, c *column, value string) []byte {
	out = append(append(append(out, `"link":`...), w.linkBase...), c.Reference...)
	if c.ReferenceKey != "" {
		return append(out, "?"+c.ReferenceKey+"="+url.QueryEscape(value)+`"`...)
	}
	return append(append(append(out, '/'), url.PathEscape(value)...), '"')
}

func appendString(out []byte, s string) []byte {
	if s == "" {
		return append(out, '"', '"')
	}
	out, _ = jsontext.AppendQuote(out, s) // it replaces invalid UTF-8, which is all that it reports
	return out
}

func (in *Instance) displayValue(c *column, r *Record) string {
	value := c.read(r)
	switch {
	case c.kind == kindJournal:
		return in.journalText(c, r)
	case c.kind == kindDateTime:
		return in.displayTime(value)
	case c.Type == "sys_class_name":
		return label(value)
	case c.kind == kindReference && value != "global":
		if t := in.table(c.Reference); t != nil {
			if target := (hop{c, t}).follow(value); target != nil {
				return target.displayValue()
			}
		}
		return ""
	}
	for _, choice := range c.Choices {
		if choice.Value == value {
			return choice.Label
		}
	}
	return value
}

func (in *Instance) displayTime(stamp string) string {
	t, err := time.Parse(stampLayout, stamp)
	if err != nil {
		return stamp
	}
	return t.In(in.settings.zone()).Format(cmp.Or(in.settings.DisplayLayout, stampLayout))
}

// journalText is a journal field's whole history, newest first.
func (in *Instance) journalText(c *column, r *Record) string {
	var entries []*Record
	journal := in.mustTable("sys_journal_field")
	journal.eachEqual(journal.mustColumn("element_id"), r.id, func(entry *Record) {
		if c.Type == "journal_list" || entry.Get("element") == c.Name {
			entries = append(entries, entry)
		}
	})
	slices.SortStableFunc(entries, func(a, b *Record) int { return cmp.Compare(b.since, a.since) })
	var text strings.Builder
	for _, entry := range entries {
		text.WriteString(in.displayTime(entry.created) + " - " + entry.Get("sys_created_by") + " (" + label(entry.Get("element")) + ")\n")
		text.WriteString(entry.Get("value") + "\n\n")
	}
	return text.String()
}
