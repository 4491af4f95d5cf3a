package verify

import (
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/plugin/meta"
)

// layout knows where a topic's records carry a row's id and version. It starts from the places that this and other
// connectors use, and learns the rest from what the pipeline writes for known rows.
type layout struct {
	ids, stamps, mods []place
	// A learnt place may have matched by chance, as a creation time does on rows that were never updated.
	learntStamps, learntMods []place
	// affixes stand before and after the id in a key.
	affixes [][2]string
	// A delete that has a body is told by a mark, such as "op": "d", or by having other members than a row has.
	marks    []mark
	outlines []string
	// byKey is set when the pipeline writes the id nowhere, so that only the key tells rows apart.
	byKey bool
}

type mark struct {
	place
	text string
}

// example is what the pipeline would write for a known event.
type example struct {
	event  *emit.Event
	record *record
}

var envelopes = []string{"value/", "value/payload/", "value/after/", "value/payload/after/"}

func usualPlaces(field string, headers ...string) (places []place) {
	for _, header := range headers {
		places = append(places, place("header/"+header))
	}
	for _, envelope := range envelopes {
		places = append(places, place(envelope+field))
	}
	return places
}

func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func holdsID(e example, text string) bool { return text == e.event.ID }

func holdsStamp(e example, text string) bool {
	stamp, _ := parseStamp(text)
	return stamp == versionOf(e.event).stamp
}

func holdsMod(e example, text string) bool {
	mod, _ := parseMod(text)
	return mod == versionOf(e.event).mod
}

// learn takes in the examples of one table.
func (l *layout) learn(table *capture.TableConfig, examples []example) {
	var rows, deletes []example
	for _, e := range examples {
		if e.event.Operation == emit.OpDelete {
			deletes = append(deletes, e)
		} else {
			rows = append(rows, e)
		}
	}
	l.learnAffix(rows)
	l.learnAffix(deletes)
	// keep leaves the places that no row contradicts. With proof, a row must also bear one out.
	keep := func(places []place, holds func(example, string) bool, proof bool) []place {
		return slices.DeleteFunc(slices.Clone(places), func(p place) bool {
			proven := false
			for _, e := range rows {
				if text := e.record.at(p); text != "" {
					if proven = holds(e, text); !proven {
						return true
					}
				}
			}
			return proof && !proven
		})
	}
	var all []place
	if len(rows) > 0 {
		all = rows[0].record.places()
	}

	keys := []place{place("key/" + table.IDField), place("key/payload/" + table.IDField), "key/sysId", "key/payload/sysId", "key/payload", recordKey}
	ids := slices.Concat(keep(usualPlaces(table.IDField, meta.SysID), holdsID, false), keep(all, holdsID, true), keep(keys, holdsID, false))
	l.ids = appendNew(l.ids, ids...)
	l.byKey = l.byKey || slices.ContainsFunc(rows, func(e example) bool { return l.id(e.record) != e.event.ID })

	stamps := usualPlaces(table.CursorField, meta.UpdatedOn, meta.UpdatedMs)
	if table.Display == shape.DisplayTrue {
		stamps = stamps[:2] // A displayed time is in the user's zone and format.
	}
	l.stamps = appendNew(l.stamps, keep(stamps, holdsStamp, false)...)
	l.mods = appendNew(l.mods, keep(usualPlaces(table.ModField(), meta.ModCount), holdsMod, false)...)
	l.learntStamps = appendNew(l.learntStamps, keep(all, holdsStamp, true)...)
	// Small numbers agree by chance too easily to be learnt from rows that all have the same one.
	if slices.ContainsFunc(rows, func(e example) bool { return e.event.ModCount != rows[0].event.ModCount }) {
		l.learntMods = appendNew(l.learntMods, keep(all, holdsMod, true)...)
	}
	for _, e := range deletes {
		l.learnDelete(e, rows)
	}
}

// learnAffix ignores a key that holds more of the row than its id.
func (l *layout) learnAffix(examples []example) {
	var affixes [][2]string
	for _, e := range examples {
		before, after, found := strings.Cut(string(e.record.Key), e.event.ID)
		if !found {
			return
		}
		affixes = appendNew(affixes, [2]string{before, after})
	}
	if len(affixes) == 1 && affixes[0] != [2]string{} {
		l.affixes = appendNew(l.affixes, affixes[0])
	}
}

func (l *layout) learnDelete(e example, rows []example) {
	if e.record.Value == nil {
		return
	}
	for _, p := range e.record.places() {
		text := e.record.at(p)
		if text == e.event.ID {
			l.ids = appendNew(l.ids, p)
		}
		says := slices.Contains([]string{"d", "delete", "deleted"}, strings.ToLower(text)) ||
			(text == "true" && strings.Contains(strings.ToLower(string(p)), "delete"))
		if says && !slices.ContainsFunc(rows, func(row example) bool { return row.record.at(p) == text }) {
			l.marks = appendNew(l.marks, mark{p, text})
		}
	}
	if outline := e.record.outline(); outline != "" && !slices.ContainsFunc(rows, func(row example) bool { return row.record.outline() == outline }) {
		l.outlines = appendNew(l.outlines, outline)
	}
}

// id returns "" when the record names no row.
func (l *layout) id(r *record) string {
	if l.byKey {
		return string(r.Key)
	}
	for _, affix := range l.affixes {
		if rest, found := strings.CutPrefix(string(r.Key), affix[0]); found {
			if id, found := strings.CutSuffix(rest, affix[1]); found && id != "" {
				return id
			}
		}
	}
	for _, p := range l.ids {
		if id := r.at(p); id != "" {
			return id
		}
	}
	return ""
}

// first returns what stands at the first place that parses, or else what parse gives for nothing.
func first[T any](r *record, places []place, parse func(string) (T, bool)) (T, bool) {
	for _, p := range places {
		if value, found := parse(r.at(p)); found {
			return value, true
		}
	}
	return parse("")
}

// version reports whether any part of the result comes from a learnt place.
func (l *layout) version(r *record) (v version, learnt bool) {
	var found bool
	if v.stamp, found = first(r, l.stamps, parseStamp); !found {
		v.stamp, learnt = first(r, l.learntStamps, parseStamp)
	}
	if v.mod, found = first(r, l.mods, parseMod); !found {
		v.mod, found = first(r, l.learntMods, parseMod)
		learnt = learnt || found
	}
	return v, learnt
}

func (l *layout) isDelete(r *record) bool {
	switch operation := emit.Operation(r.header(meta.Operation)); {
	case r.Value == nil, operation == emit.OpDelete:
		return true
	case operation == emit.OpRead, operation == emit.OpInsert, operation == emit.OpUpdate:
		return false
	}
	return slices.ContainsFunc(l.marks, func(m mark) bool { return r.at(m.place) == m.text }) ||
		(len(l.outlines) > 0 && slices.Contains(l.outlines, r.outline()))
}
