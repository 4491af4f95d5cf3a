package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/sync/errgroup"
)

// MaxTried is the most tables that Find tries unasked. Only a request to each shows whether it can be read.
const MaxTried = 100

// Listing is the answer to Find.
type Listing struct {
	Tables []Table `json:"tables"`
	// Notes say what the list lacks, and how to get that.
	Notes []string `json:"notes"`
}

// Find describes the table that pattern names. If there is none, it lists those that match and that the user may read.
// A pattern is a part of a name or a label or, with * or ?, the whole of one.
func (e *Explorer) Find(ctx context.Context, pattern string, tryAll bool) (Listing, error) {
	pattern = strings.TrimSpace(pattern)
	description, found, err := e.describe(ctx, strings.ToLower(pattern))
	if err != nil {
		return Listing{}, err
	}
	if found {
		return Listing{Tables: []Table{description.Table}, Notes: description.notes()}, nil
	}

	literals := strings.FieldsFunc(pattern, func(r rune) bool { return r == '*' || r == '?' })
	known, err := e.tablesLike(ctx, slices.MaxFunc(append(literals, ""), func(a, b string) int { return len(a) - len(b) }))
	if err != nil {
		return Listing{}, err
	}
	matcher := matcherOf(pattern)
	listing := Listing{Notes: known.notes()}
	listing.Tables = slices.DeleteFunc(slices.Clone(known.tables), func(t Table) bool {
		return !matcher.MatchString(t.Name) && !matcher.MatchString(t.Label)
	})
	switch matches := len(listing.Tables); {
	case matches == 0:
		return Listing{}, fmt.Errorf("no table matches %q%s", pattern, e.suggest(ctx, pattern))
	case matches > MaxTried && !tryAll:
		listing.Notes = append(listing.Notes, fmt.Sprintf("These %s tables were not tried, which takes a request each, so the user may "+
			"be unable to read some. Give a pattern that matches at most %d, or add --try-all.", humanize.Comma(int64(matches)), MaxTried))
		return listing, nil
	}
	return e.keepReadable(ctx, listing)
}

func matcherOf(pattern string) *regexp.Regexp {
	if !strings.ContainsAny(pattern, "*?") {
		pattern = "*" + pattern + "*"
	}
	wildcards := strings.NewReplacer(`\*`, ".*", `\?`, ".")
	return regexp.MustCompile("(?is)^" + wildcards.Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\uFFFD"))) + "$")
}

func (d directory) notes() []string {
	switch {
	case d.guessed:
		return []string{"The list of tables cannot be read, so only some common ones were tried. To see all, " + GrantDictionary + "."}
	case d.hidden > 0:
		return []string{"ACLs hide " + english.Plural(d.hidden, "entry", "") + " of the list of tables. To see all, " + GrantDictionary + "."}
	}
	return []string{}
}

// keepReadable fails if the user may read none of the tables.
func (e *Explorer) keepReadable(ctx context.Context, listing Listing) (Listing, error) {
	refusals := make([]error, len(listing.Tables))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(e.client.MaxConcurrent())
	for i := range listing.Tables {
		group.Go(func() (err error) {
			rows, failure := e.sample(ctx, listing.Tables[i].Name, "sys_id")
			if listing.Tables[i].Access, err = accessOf(rows, failure); listing.Tables[i].Access == denied {
				refusals[i] = failure
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return Listing{}, err
	}
	listing.Tables = slices.DeleteFunc(listing.Tables, func(t Table) bool { return t.Access == denied || t.Access == missing })
	refusals = slices.DeleteFunc(refusals, func(err error) bool { return err == nil })
	switch {
	case len(listing.Tables) == 0:
		why := cmp.Or(cmp.Or(refusals...), errors.New("the instance does not serve them"))
		notes := strings.Join(slices.Insert(listing.Notes, 0, ""), ". ")
		return Listing{}, fmt.Errorf("no table that matches can be read: %w%s", why, notes)
	case len(refusals) > 0:
		listing.Notes = append(listing.Notes, "Left out: "+english.Plural(len(refusals), "table", "")+" that the user may not read.")
	}
	return listing, nil
}
