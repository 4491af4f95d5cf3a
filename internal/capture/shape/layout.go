package shape

import (
	"cmp"
	"maps"
	"slices"

	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

const (
	labelSuffix = "_display_value"
	linkSuffix  = "_link"
)

// layout says what becomes of each field. It never changes once built, so pages are shaped without a lock.
type layout struct {
	columns map[string]*column
	schema  *Schema
}

type column struct {
	conversion *conversion
	// labelKey and linkKey start the siblings, as in `,"name_link":`. They are nil where there is none.
	labelKey, linkKey []byte
	// guessed is set when neither the dictionary nor an override knows the field.
	guessed bool
}

// sightings holds fields that rows have had, and whether each has come with a link.
type sightings map[string]bool

func newLayout(conf Config, defined map[string]catalog.Column, seen sightings) *layout {
	names := slices.Concat(fieldsOfClass(conf, defined), slices.Collect(maps.Keys(seen)))
	if len(conf.Fields) == 0 {
		names = slices.AppendSeq(names, maps.Keys(defined))
	}
	slices.Sort(names)
	names = slices.Compact(names)

	l := &layout{columns: make(map[string]*column, len(names))}
	if len(names) == 0 {
		return l
	}
	l.schema = &Schema{Name: conf.Table, Fields: make([]Field, 0, len(names))}
	taken := map[string]bool{}
	for _, name := range slices.AppendSeq(slices.Clone(names), maps.Keys(defined)) {
		taken[name] = true
	}
	addSibling := func(name string) []byte {
		for taken[name] {
			name += "_"
		}
		taken[name] = true
		l.schema.Fields = append(l.schema.Fields, Field{name, String})
		return append(appendQuoted([]byte(","), []byte(name)), ':')
	}

	plain := map[*conversion]*column{} // Most columns differ in nothing else, and share one.
	for _, name := range names {
		definition, isDefined := defined[name]
		c := &column{conversion: asText, guessed: !isDefined && conf.override(name) == nil}
		if conf.Mode == Typed {
			c.conversion = cmp.Or(conf.override(name), conversionFor(definition.Type))
		}
		if conf.Display == DisplayAll {
			c.labelKey = addSibling(name + labelSuffix)
		}
		if conf.ReferenceLinks && (seen[name] || isReference(definition)) {
			c.linkKey = addSibling(name + linkSuffix)
		}
		if c.labelKey == nil && c.linkKey == nil && !c.guessed {
			c = cmp.Or(plain[c.conversion], c)
			plain[c.conversion] = c
		}
		l.columns[name] = c
		l.schema.Fields = append(l.schema.Fields, Field{name, c.conversion.result})
	}
	slices.SortFunc(l.schema.Fields, func(a, b Field) int { return cmp.Compare(a.Name, b.Name) })
	return l
}

func isReference(c catalog.Column) bool {
	return c.Type == "reference" || c.Type == "domain_id" || c.Type == "document_id" || (c.Reference != "" && c.Type != "glide_list")
}
