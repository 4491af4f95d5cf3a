package servicenow

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

var (
	percentEscape = regexp.MustCompile(`%(?:25)*[[:xdigit:]]{2}`)
	encodedCaret  = regexp.MustCompile(`%(?:25)*5[Ee]`)
	// encodedSyntax finds a query's own punctuation in percent escapes: in an operator, between the items of a list or
	// a range, in a script's prefix, or in a time.
	encodedSyntax = regexp.MustCompile(`^[a-z0-9_.]+(?:` +
		`[<>]%(?:25)*3[Dd]|(?:NOT )?IN[^,]*%(?:25)*2[Cc][^,]*$|(?:BETWEEN|ON|NOTON|RELATIVE|DATEPART)[^@]*%(?:25)*40[^@]*$|` +
		`[!<>=]*javascript%(?:25)*3[Aa]|[!<>=]+\d{4}-\d\d-\d\d%(?:25)*20)`)
)

// checkNotURLEncoded refuses a query taken from the address bar, of which the instance would run some other part or none.
// A percent sign that does not stand for the query's own syntax is part of a value.
func checkNotURLEncoded(text string) error {
	for term := range strings.SplitSeq(text, "^") {
		if isURLEncoded(withoutJoin(term)) {
			return fmt.Errorf(`the query is URL-encoded, and the instance would misread it: write %q, `+
				`or use "Copy query" on the list's breadcrumb rather than the address bar`, urlDecoded(text))
		}
	}
	return nil
}

func isURLEncoded(term string) bool {
	first, rest, joined := strings.Cut(urlDecoded(term), "^")
	if _, valid := fieldOf(term); !valid {
		_, validOnceDecoded := fieldOf(first)
		return validOnceDecoded
	}
	if written := encodedCaret.Split(term, 2)[0]; strings.Contains(written, "://") || strings.Contains(written, ".do?") {
		return false // The value is itself a link. In an encoded query, a link's punctuation is encoded too.
	}
	next, _, _ := strings.Cut(rest, "^")
	_, nextIsTerm := fieldOf(withoutJoin(next))
	nextIsTerm = nextIsTerm || strings.HasPrefix(next, "ORDERBY") || strings.HasPrefix(next, "GROUPBY")
	return (joined && nextIsTerm) || encodedTail.MatchString(term) || encodedSyntax.MatchString(term)
}

// encodedTail finds an escape after an operator that takes no value.
var encodedTail = regexp.MustCompile(`^[a-z0-9_.]+(?:ISEMPTY|ISNOTEMPTY|ANYTHING|EMPTYSTRING)%`)

func withoutJoin(term string) string { return strings.TrimPrefix(strings.TrimPrefix(term, "NQ"), "OR") }

// urlDecoded leaves a stray percent sign alone, and undoes the second encoding that a link inside a link gets.
func urlDecoded(text string) string {
	return percentEscape.ReplaceAllStringFunc(text, func(escape string) string {
		decoded, _ := url.PathUnescape("%" + escape[len(escape)-2:]) // The pattern admits only valid escapes.
		return decoded
	})
}
