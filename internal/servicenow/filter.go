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
}

var (
	// Field names are lower case and operators are not, which is the only thing that separates them.
	termPattern = regexp.MustCompile(`(?s)^([a-z0-9_]+(?:\.[a-z0-9_]+)*)(.*)$`)
	operators   = []string{
		"=", "!=", "<", ">", "IN", "NOT IN", "LIKE", "NOT LIKE", "NOTLIKE", "CONTAINS", "DOES NOT CONTAIN", "DOESNOTCONTAIN",
		"STARTSWITH", "ENDSWITH", "ISEMPTY", "ISNOTEMPTY", "EMPTYSTRING", "ANYTHING", "BETWEEN", "SAMEAS", "NSAMEAS",
		"ON", "NOTON", "DATEPART", "RELATIVE", "MORETHAN", "LESSTHAN", "DYNAMIC", "GT_FIELD", "LT_FIELD",
		"GT_OR_EQUALS_FIELD", "LT_OR_EQUALS_FIELD", "MATCH_PAT", "MATCH_RGX",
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
	var filter Filter
	for block := range strings.SplitSeq(text, "^NQ") {
		block = strings.TrimSuffix(block, "^EQ")
		if err := filter.checkBlock(block); err != nil {
			return Filter{}, err
		}
		filter.blocks = append(filter.blocks, block)
	}
	if strings.Contains("^"+text, "^EQ^") {
		return Filter{}, errors.New("the query goes on after ^EQ, and the instance ignores that part: remove the ^EQ or what follows it")
	}
	return filter, nil
}

func (f *Filter) checkBlock(block string) error {
	if block == "" || block == "EQ" {
		return errors.New("the query has an empty ^NQ part, which would select every row: remove it")
	}
	related := false // inside a related list condition, whose fields belong to another table
	for i, term := range strings.Split(block, "^") {
		switch {
		case term == "":
			return errors.New("the query contains ^^; a caret cannot be escaped reliably, so match the value some other way")
		case strings.HasPrefix(term, "ORDERBY"), strings.HasPrefix(term, "GROUPBY"):
			return fmt.Errorf("the query contains %s, which would override the order that paging depends on: remove it", term)
		case strings.HasPrefix(term, "RLQUERY"):
			related = true
		case term == "ENDRLQUERY":
			related = false
		case related, term == "EQ":
		case i == 0 && strings.HasPrefix(term, "OR"):
			return fmt.Errorf("the query term %q has nothing before its OR: remove the OR", term)
		default:
			if err := f.checkTerm(strings.TrimPrefix(term, "OR")); err != nil {
				return err
			}
		}
	}
	if related {
		return errors.New("the query has RLQUERY without ENDRLQUERY: copy it again whole")
	}
	return nil
}

func (f *Filter) checkTerm(term string) error {
	if strings.HasPrefix(term, "123TEXTQUERY321=") {
		return nil
	}
	parts := termPattern.FindStringSubmatch(term)
	if parts == nil || !slices.ContainsFunc(operators, func(op string) bool { return strings.HasPrefix(parts[2], op) }) {
		hint := "write a lower-case field name, an operator such as =, !=, IN or LIKE, and a value, with no spaces between"
		if strings.Contains(strings.ToUpper(term), "%3D") {
			hint = `it looks URL-encoded, so use "Copy query" on the list's breadcrumb rather than the address bar`
		}
		return fmt.Errorf("the query term %q is not valid, and the instance would silently ignore it: %s", term, hint)
	}
	if !slices.Contains(f.fields, parts[1]) {
		f.fields = append(f.fields, parts[1])
	}
	return nil
}

// IsZero reports whether the filter selects every row.
func (f Filter) IsZero() bool { return len(f.blocks) == 0 }

// Fields lists the fields and dot-walks that the filter names.
func (f Filter) Fields() []string { return f.fields }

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
		if strings.Contains(block, "RLQUERY") {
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
