package fake

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// query is a parsed encoded query: any of its blocks, each being all of its groups, each being any of its terms.
type query struct {
	blocks    []block
	order     []sortKey
	noRows    bool
	forbidden bool
}

type (
	block []group
	group []*term
)

type sortKey struct {
	path       path
	descending bool
}

func (q *query) matches(r *Record) bool {
	return !q.noRows && slices.ContainsFunc(q.blocks, func(b block) bool { return b.matches(r) })
}

func (b block) matches(r *Record) bool {
	for _, g := range b {
		if !slices.ContainsFunc(g, func(t *term) bool { return t.holds(t.path.read(r)) }) {
			return false
		}
	}
	return true
}

type queryParser struct {
	in    *Instance
	table *table
	query query
}

func (in *Instance) parseQuery(t *table, encoded string) *query {
	p := &queryParser{in: in, table: t}
	var blocks [][][]string
	ended := false
	// A related list condition is not evaluated. It is dropped whole, as one term.
	encoded = relatedList.ReplaceAllString(encoded, "related")
	for _, part := range splitTerms(encoded, in.settings.CaretEscape) {
		switch {
		case part == "" || strings.HasPrefix(part, "GROUPBY"):
		case strings.HasPrefix(part, "ORDERBY"):
			if !ended || !in.settings.IgnoreOrderAfterEQ {
				p.addOrder(part[len("ORDERBY"):])
			}
		case ended || part == "EQ":
			ended = true
		case blocks == nil || strings.HasPrefix(part, "NQ"):
			blocks = append(blocks, [][]string{{strings.TrimPrefix(part, "NQ")}})
		case strings.HasPrefix(part, "OR"):
			last := blocks[len(blocks)-1]
			last[len(last)-1] = append(last[len(last)-1], part[len("OR"):])
		default:
			blocks[len(blocks)-1] = append(blocks[len(blocks)-1], []string{part})
		}
	}
	for _, groups := range blocks {
		p.query.blocks = append(p.query.blocks, p.block(groups))
	}
	if blocks == nil {
		p.query.blocks = []block{nil}
	}
	return &p.query
}

var relatedList = regexp.MustCompile(`RLQUERY.*?\^ENDRLQUERY`)

func splitTerms(encoded string, caretEscape bool) []string {
	if !caretEscape {
		return strings.Split(encoded, "^")
	}
	parts := []string{""}
	for i, stretch := range strings.Split(encoded, "^^") {
		pieces := strings.Split(stretch, "^")
		if i > 0 {
			pieces[0] = "^" + pieces[0]
		}
		parts[len(parts)-1] += pieces[0]
		parts = append(parts, pieces[1:]...)
	}
	return parts
}

func (p *queryParser) block(groups [][]string) (b block) {
	for _, texts := range groups {
		var g group
		for _, text := range texts {
			if t := p.term(text); t != nil {
				g = append(g, t)
			}
		}
		if len(g) == len(texts) || len(g) > 0 && !p.in.settings.DroppedTermIsTrue {
			b = append(b, g)
		}
	}
	return b
}

// term returns nil for a term that the instance drops.
func (p *queryParser) term(text string) *term {
	text = strings.TrimPrefix(text, "GOTO")
	end := strings.IndexFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '_' && r != '.'
	})
	if end < 0 {
		return nil // even an instance that answers invalid queries with no rows drops some terms
	}
	op := operatorAt(text[end:])
	field, known := p.field(text[:end])
	if !known || op == opInvalid {
		return p.invalid()
	}
	if !p.permitted(text[:end], op.needsRange(), false) {
		return nil
	}
	t := p.in.newTerm(field, op, text[end+len(operators[op]):])
	if t == nil {
		return p.invalid()
	}
	return t
}

func (p *queryParser) invalid() *term {
	p.query.noRows = p.query.noRows || p.in.settings.InvalidQueryNoRows
	return nil
}

func (p *queryParser) field(name string) (path, bool) {
	if p.table.view != nil && name == "sys_id" {
		return path{}, false // it is made up after the query has run
	}
	return p.in.resolve(p.table, name)
}

func (p *queryParser) addOrder(fields string) {
	fields, descending := strings.CutPrefix(fields, "DESC")
	for name := range strings.SplitSeq(fields, ",") {
		if field, known := p.field(name); known && p.permitted(name, true, true) {
			p.query.order = append(p.query.order, sortKey{field, descending})
		}
	}
}

// permitted applies the query ACLs to a term or a sort key, and reports whether it stays in the query.
func (p *queryParser) permitted(name string, needsRange, sorting bool) bool {
	access, denial := &p.table.access, TermHonoured
	switch {
	case needsRange && slices.Contains(access.NoRangeFields, name), !needsRange && slices.Contains(access.NoMatchFields, name):
		denial = cmp.Or(access.QueryDenial, QueryForbidden)
	case p.table.hidesField(name):
		denial = cmp.Or(p.in.settings.HiddenFieldTerms, TermDropped)
	}
	switch denial {
	case QueryForbidden:
		p.query.forbidden = true
	case NoRows:
		p.query.noRows = p.query.noRows || !sorting
	case OrderIgnored:
		return !sorting
	case TermHonoured:
		return true
	case TermDropped:
	}
	return false
}

// path is a column, perhaps reached by dot-walking through references.
type path struct {
	hops   []hop
	table  *table
	column *column
}

type hop struct {
	from *column // nil for ref_<class>, which stays on the record if it is of that class
	to   *table
}

func (in *Instance) resolve(t *table, name string) (path, bool) {
	var p path
	for {
		first, rest, dotted := strings.Cut(name, ".")
		c := t.byName[first]
		if class := in.table(strings.TrimPrefix(first, "ref_")); c == nil && dotted && class != nil && class.isA(t) && class.Name != first {
			p.hops, t, name = append(p.hops, hop{to: class}), class, rest
			continue
		}
		if c == nil || !dotted {
			p.table, p.column = t, c
			return p, c != nil
		}
		if t = in.table(c.Reference); t == nil {
			return p, false
		}
		p.hops, name = append(p.hops, hop{c, t}), rest
	}
}

func (h hop) follow(value string) (target *Record) {
	if value != "" {
		h.to.eachEqual(h.to.mustColumn(cmp.Or(h.from.ReferenceKey, "sys_id")), value, func(r *Record) { target = r })
	}
	return target
}

// record returns the record that holds the path's column, or nil if a reference on the way is empty or dangling.
func (p *path) record(r *Record) *Record {
	for i := 0; i < len(p.hops) && r != nil; i++ {
		if h := p.hops[i]; h.from != nil {
			r = h.follow(h.from.read(r))
		} else if !r.class.isA(h.to) {
			return nil
		}
	}
	return r
}

func (p *path) read(r *Record) string {
	if r = p.record(r); r == nil {
		return ""
	}
	return p.column.read(r)
}

func (p *path) is(c *column) bool { return len(p.hops) == 0 && p.column.slot == c.slot }
