package fake

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Collation is the order of text, ids included.
type Collation int

// The collations. All but Binary ignore case; they differ in where punctuation sorts.
const (
	FoldUpper        Collation = iota // as MySQL's general_ci: '_' sorts after the letters
	FoldLower                         // '_' sorts between the digits and the letters
	PunctuationFirst                  // as the Unicode collations: all punctuation sorts before the digits
	Binary                            // byte order
)

// Compare orders two texts as an instance with this collation does.
func (c Collation) Compare(a, b string) int { return collators[c].compare(a, b) }

type collator struct {
	weight [256]int16
	folds  bool
}

var collators = [...]*collator{
	FoldUpper: newCollator(true, unicode.ToUpper),
	FoldLower: newCollator(true, unicode.ToLower),
	PunctuationFirst: newCollator(true, func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return r - utf8.RuneSelf
	}),
	Binary: newCollator(false, func(r rune) rune { return r }),
}

func newCollator(folds bool, weighASCII func(rune) rune) *collator {
	c := &collator{folds: folds}
	for b := range c.weight {
		c.weight[b] = int16(b)
		if b < utf8.RuneSelf {
			c.weight[b] = int16(weighASCII(rune(b)))
		}
	}
	return c
}

func (c *collator) compare(a, b string) int {
	order, ascii := c.compareBytes(a, b)
	if !ascii && c.folds {
		order, _ = c.compareBytes(strings.ToLower(a), strings.ToLower(b))
	}
	return order
}

// compareBytes also reports whether ASCII decided the order, in which case no other case folding can change it.
func (c *collator) compareBytes(a, b string) (order int, ascii bool) {
	for i := range min(len(a), len(b)) {
		if x, y := c.weight[a[i]], c.weight[b[i]]; x != y {
			return int(x - y), a[i]|b[i] < utf8.RuneSelf
		}
	}
	return cmp.Compare(len(a), len(b)), true
}

// fold gives texts that compare equal the same form.
func (c *collator) fold(s string) string {
	if c.folds {
		return strings.ToLower(s)
	}
	return s
}
