package servicenow

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// MaxFilterLength leaves room for the cursor's terms and the field list under the instance's limit of about 8 KB a URL.
const MaxFilterLength = 4000

// Filter is a user's encoded query, checked so that terms can safely be added to it. The zero value selects every row.
type Filter struct {
	// blocks are the parts between ^NQ; the filter selects their union.
	blocks []string
	fields []string
	stores []string
}

var (
	// Field names are lower case and operators are not, which is the only thing that separates them.
	// GOTO marks a term typed into a list's search box, and -> leads to an attribute inside a dynamic attribute store.
	termPattern = regexp.MustCompile(`(?s)^(?:GOTO)?([a-z0-9_]+(?:\.[a-z0-9_]+)*)(?:->\w+?)*([^a-z0-9_.-].*)$`)
	textSearch  = regexp.MustCompile(`^(?:GOTO)?(?:123TEXTQUERY321|123TEXTINDEXGROUP321|IR_(?:AND|OR|AND_OR)_QUERY)=`)
	// A related list condition holds a query of its own, on another table.
	relatedStart = regexp.MustCompile(`^(?:OR|NQ)?(?:RL|SUB)QUERY`)
	relatedEnd   = regexp.MustCompile(`^END(?:RL|SUB)QUERY$`)
	// Each stands for the longer ones that it begins too, as IN does for INSTANCEOF and IN_HIERARCHY.
	operators = []string{
		"=", "!=", "<", ">", "IN", "NOT IN", "LIKE", "NOT LIKE", "NOTLIKE", "CONTAINS", "DOES NOT CONTAIN", "DOESNOTCONTAIN",
		"STARTSWITH", "ENDSWITH", "ISEMPTY", "ISNOTEMPTY", "EMPTYSTRING", "ANYTHING", "BETWEEN", "SAMEAS", "NSAMEAS",
		"ON", "NOTON", "DATEPART", "RELATIVE", "MORETHAN", "LESSTHAN", "DYNAMIC", "GT_FIELD", "LT_FIELD",
		"GT_OR_EQUALS_FIELD", "LT_OR_EQUALS_FIELD", "MATCH_PAT", "MATCH_RGX", "EMPTY", "NOTEMPTY", "EXCLUDING", "DOESNOTHAVE",
		"HASVARIABLE", "HASITEMVARIABLE", "HASQUESTION", "HASLABEL",
	}
)

// ParseFilter checks an encoded query as people copy it from a list's breadcrumb.
func ParseFilter(text string) (Filter, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if len(text) > MaxFilterLength {
		return Filter{}, fmt.Errorf("the query is %d bytes long, and the limit is %d: shorten it, or split it over several entries with aliases", len(text), MaxFilterLength)
	}
	if strings.ContainsFunc(text, isControl) {
		return Filter{}, errors.New("the query contains a line break or another control character: write it on one line")
	}
	text = strings.TrimSuffix(strings.Trim(text, "^"), "^EQ")
	if text == "" || text == "EQ" {
		return Filter{}, nil
	}
	if err := checkNotURLEncoded(text); err != nil {
		return Filter{}, err
	}
	blocks, err := splitBlocks(text)
	if err != nil {
		return Filter{}, err
	}
	var filter Filter
	for _, terms := range blocks {
		if err := filter.checkBlock(terms); err != nil {
			return Filter{}, err
		}
		filter.blocks = append(filter.blocks, strings.TrimSuffix(strings.Join(terms, "^"), "^EQ"))
	}
	if strings.Contains("^"+text, "^EQ^") {
		return Filter{}, errors.New("the query goes on after ^EQ, and the instance ignores that part: remove the ^EQ or what follows it")
	}
	return filter, nil
}

// splitBlocks returns the terms of each part between ^NQ. A related list condition is one term, whatever it holds.
func splitBlocks(text string) ([][]string, error) {
	blocks := [][]string{nil}
	depth := 0
	for i, part := range strings.Split(text, "^") {
		last := &blocks[len(blocks)-1]
		switch {
		case part == "":
			return nil, errors.New("the query contains ^^; a caret cannot be escaped reliably, so match the value some other way")
		case strings.HasPrefix(part, "ORDERBY"), strings.HasPrefix(part, "GROUPBY"):
			return nil, fmt.Errorf("the query contains %s, which would override the order that paging depends on: remove it", part)
		case depth > 0:
			(*last)[len(*last)-1] += "^" + part
		case i > 0 && strings.HasPrefix(part, "NQ"):
			blocks = append(blocks, []string{strings.TrimPrefix(part, "NQ")})
		default:
			*last = append(*last, part)
		}
		if relatedStart.MatchString(part) {
			depth++
		} else if relatedEnd.MatchString(part) && depth > 0 {
			depth--
		}
	}
	if depth > 0 {
		return nil, errors.New("the query has RLQUERY without ENDRLQUERY: copy it again whole")
	}
	return blocks, nil
}

func (f *Filter) checkBlock(terms []string) error {
	if terms[0] == "" || (len(terms) == 1 && terms[0] == "EQ") {
		return errors.New("the query has an empty ^NQ part, which would select every row: remove it")
	}
	if strings.HasPrefix(terms[0], "OR") {
		return fmt.Errorf("the query term %q has nothing before its OR: remove the OR", terms[0])
	}
	for _, term := range terms {
		field, valid := fieldOf(strings.TrimPrefix(term, "OR"))
		if !valid {
			return fmt.Errorf("the query term %q is not valid, and the instance would silently ignore it: "+
				"write a lower-case field name, an operator such as =, !=, IN or LIKE, and a value, with no spaces between", term)
		}
		if field != "" && !slices.Contains(f.fields, field) {
			f.fields = append(f.fields, field)
		}
		if path := strings.TrimPrefix(strings.TrimPrefix(term, "OR"), "GOTO"); strings.HasPrefix(path, field+"->") {
			f.stores = append(f.stores, field)
		}
	}
	return nil
}

// fieldOf returns the field that a term is about, which is empty for a text search or a related list condition.
func fieldOf(term string) (field string, valid bool) {
	if term == "EQ" || textSearch.MatchString(term) || relatedStart.MatchString(term) {
		return "", true
	}
	parts := termPattern.FindStringSubmatch(term)
	if parts == nil {
		return "", false
	}
	return parts[1], slices.ContainsFunc(operators, func(op string) bool { return strings.HasPrefix(parts[2], op) })
}

// IsZero reports whether the filter selects every row.
func (f Filter) IsZero() bool { return len(f.blocks) == 0 }

// Fields lists the fields and dot-walks that the filter names.
func (f Filter) Fields() []string { return f.fields }

// AttributeStores lists those of Fields that -> follows, which only a dynamic attribute store allows.
func (f Filter) AttributeStores() []string { return f.stores }

// Blocks is how many times Query repeats the terms that it is given.
func (f Filter) Blocks() int { return max(1, len(f.blocks)) }

func (f Filter) String() string { return strings.Join(f.blocks, "^NQ") }

// Query returns the encoded query for rows that match both the filter and terms, in ascending order of the given fields.
// The terms go into every block, since ones added at the end would restrict only the last.
func (f Filter) Query(terms []string, orderBy ...string) string {
	blocks := []string{strings.Join(terms, "^")}
	if !f.IsZero() {
		blocks = make([]string, len(f.blocks))
		for i, block := range f.blocks {
			blocks[i] = strings.Join(append([]string{block}, terms...), "^")
		}
	}
	query := strings.Join(blocks, "^NQ")
	for _, field := range orderBy {
		query += "^ORDERBY" + field
	}
	return strings.TrimPrefix(query, "^")
}

// Canonical is the same for filters that differ only in the order of their terms.
func (f Filter) Canonical() string {
	blocks := slices.Clone(f.blocks)
	for i, block := range blocks {
		if strings.Contains(block, "RLQUERY") || strings.Contains(block, "SUBQUERY") {
			continue
		}
		var groups []string
		for group := range strings.SplitSeq(strings.ReplaceAll(block, "^OR", "\n"), "^") {
			groups = append(groups, strings.Join(slices.Sorted(strings.SplitSeq(group, "\n")), "^OR"))
		}
		slices.Sort(groups)
		blocks[i] = strings.Join(groups, "^")
	}
	slices.Sort(blocks)
	return strings.Join(blocks, "^NQ")
}

// CheckValue refuses a value that would not stay a value inside an encoded query.
func CheckValue(value string) error {
	switch {
	case strings.Contains(value, "^"):
		return fmt.Errorf("%q contains ^, which a ServiceNow query cannot carry as text", value)
	case strings.HasPrefix(strings.ToLower(strings.TrimSpace(value)), "javascript:"):
		return fmt.Errorf("%q starts with javascript:, which the instance would run", value)
	case strings.ContainsFunc(value, isControl):
		return fmt.Errorf("%q contains a line break or another control character, which a ServiceNow query cannot carry", value)
	}
	return nil
}

// And returns the filter for rows that match both.
func (f Filter) And(other Filter) Filter {
	if f.IsZero() || other.IsZero() {
		return Filter{blocks: slices.Concat(f.blocks, other.blocks)}
	}
	var both Filter
	for _, first := range f.blocks {
		for _, second := range other.blocks {
			both.blocks = append(both.blocks, first+"^"+second)
		}
	}
	return both
}
