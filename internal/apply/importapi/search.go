package importapi

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/flat"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	searchLimit = 200
	maxTerms    = 8
)

// Why a search cannot tell. Each ends the sentence "the row may or may not have been imported, and".
var (
	errHidden    = errors.New("the user cannot find its own rows in the staging table")
	errCrowded   = errors.New("too many recent staging rows are like it")
	errLookalike = errors.New("a recent staging row is too like it to tell")
	errPending   = errors.New("its staging row is still pending")
)

// search looks in the staging table for a row that was first sent at a given time. Nothing marks a row as ours but its values.
type search struct {
	staging *staging
	recent  *recentRows
	row     row
	content string
	since   time.Time
}

// sighting is the result of a search. With neither transforms nor a doubt, the row is not there.
type sighting struct {
	transforms Transforms
	doubt      error
}

// candidates are the staging rows since some time that are like a row.
type candidates struct {
	equal []flat.Object // newest first
	// doubt is set if there may be more.
	doubt error
}

func (s search) look(ctx context.Context, sender *apply.Sender) (sighting, error) {
	earlier := s.recent.twinsBefore(s.content, s.since)
	found, err := s.candidates(ctx, s.row, earlier.since)
	switch {
	case err != nil:
		return sighting{}, err
	case len(found.equal) > earlier.staged && earlier.unsure:
		return sighting{doubt: errLookalike}, nil
	case len(found.equal) > earlier.staged:
		return s.verdictsOn(ctx, found.equal[0])
	case found.doubt != nil:
		return sighting{doubt: found.doubt}, nil
	case len(found.equal) < earlier.staged:
		return sighting{doubt: errHidden}, nil
	}
	// An empty answer is also what an ACL, or a rule that rewrites rows, would give. So it counts only if a known row is found.
	known, ok := s.recent.example(func(ended time.Time) bool { return !sender.TooEarly(time.Now(), ended) })
	if !ok || sender.TooEarly(time.Now(), s.since) {
		return sighting{}, nil
	}
	if found, err = s.candidates(ctx, known.row, known.sent); err != nil || len(found.equal) > 0 || found.doubt != nil {
		return sighting{}, err
	}
	return sighting{doubt: errHidden}, nil
}

// verdictsOn asks the API, since the row itself shows only one map's.
func (s search) verdictsOn(ctx context.Context, staged flat.Object) (sighting, error) {
	shown := Transform{
		Status: Status(staged.Text("sys_import_state")), StatusMessage: staged.Text("sys_import_state_comment"),
		Table: staged.Text("sys_target_table"), SysID: staged.Text("sys_target_sys_id"),
	}
	if shown.tidy(s.staging.client); shown.Status == pending {
		return sighting{doubt: errPending}, nil
	}
	transforms, err := s.staging.transformsOf(ctx, staged.Text("sys_id"))
	if len(transforms) == 0 {
		transforms = Transforms{shown}
	}
	return sighting{transforms: transforms}, err
}

// candidates leaves the time out of the query, since an instance may read it in another zone. It reads the newest rows instead.
func (s search) candidates(ctx context.Context, sought row, since time.Time) (found candidates, err error) {
	terms, err := s.terms(ctx, sought)
	var page servicenow.Page
	if err == nil {
		query := strings.Join(append(terms, "ORDERBYDESCsys_created_on"), "^")
		page, err = s.staging.list(ctx, servicenow.ListRequest{Query: query, Limit: searchLimit, Count: true})
	}
	if errors.Is(err, errUnreadable) || errors.Is(err, errHidden) {
		return candidates{doubt: err}, nil
	}
	if err != nil {
		return found, err
	}
	earliest, others := s.staging.client.StampAt(since).String(), s.recent.filledColumns()
	var stamps []string
	for _, listed := range page.Rows {
		staged := flat.Members(listed.JSON)
		stamp := staged.Text("sys_created_on")
		stamps = append(stamps, stamp)
		switch likeness := sought.likeness(staged, others); {
		case stamp == "":
			return candidates{doubt: errHidden}, nil
		case stamp < earliest:
		case likeness == equal:
			found.equal = append(found.equal, staged)
		case likeness == alike:
			found.doubt = errLookalike
		}
	}
	newestFirst := slices.IsSortedFunc(stamps, func(a, b string) int { return strings.Compare(b, a) })
	reachedOlder := newestFirst && len(stamps) > 0 && stamps[len(stamps)-1] < earliest
	switch matches := max(page.Count, len(stamps)); {
	case len(stamps) < min(matches, searchLimit):
		found.doubt = errHidden
	case (matches > searchLimit || (page.Count < 0 && page.Filled)) && !reachedOlder:
		found.doubt = errCrowded
	}
	return found, nil
}

// terms narrow the search by values that the table holds as they were sent. A term on a column that does not exist, or is
// hidden, may match nothing, so a row must first show the column.
func (s search) terms(ctx context.Context, sought row) (terms []string, err error) {
	page, err := s.staging.list(ctx, servicenow.ListRequest{Limit: 1})
	if err != nil || len(page.Rows) == 0 {
		return nil, err
	}
	shown := flat.Members(page.Rows[0].JSON)
	for _, f := range sought.fields {
		if len(terms) < maxTerms && shown.Has(f.Name) && sought.isSearchable(f) {
			terms = append(terms, f.Name+"="+f.Value)
		}
	}
	return terms, nil
}
