package cmdbapi

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	roles = "itil or asset"
	// stockSource is a data source that every instance has.
	stockSource = "ServiceNow"
)

// ErrDataSource is in the chain of an error that blames the output's data source.
var ErrDataSource = errors.New("the instance does not take the data_source")

var (
	trialPayload = []byte(`{"items":[{"className":"cmdb_ci_linux_server","values":{"name":"snconnect-dry-run"}}]}`)
	// sourceWords does not match the parameter in a URL that a gateway quotes.
	sourceWords = regexp.MustCompile(`(?i)(data|discovery).source([^=]|$)`)
)

func blamesSource(words string) bool { return sourceWords.MatchString(words) }

func (a api) wrongSource(words string) error {
	return fmt.Errorf("%w %q; use a choice of cmdb_ci.discovery_source, such as %s, or add this one to them: %s",
		ErrDataSource, a.source, stockSource, words)
}

// probe tries the role and the data source in a dry run. Other faults of its item say nothing of a user's messages.
func (a api) probe(ctx context.Context) error {
	doubt, isInDoubt, err := a.tryDryRun(ctx)
	if err != nil || !isInDoubt {
		return err
	}
	if doubt.Code != invalidInputData || !blamesSource(doubt.Message) {
		// The words may be in any language, so see whether another source fares better.
		if _, failsAlike, err := (api{a.client, stockSource}).tryDryRun(ctx); err != nil || failsAlike {
			return err
		}
	}
	return a.wrongSource(a.client.Quote(doubt.String()))
}

func (a api) tryDryRun(ctx context.Context) (doubt Problem, isInDoubt bool, err error) {
	resp, err := a.client.Send(ctx, a.request(dryRunPath, trialPayload))
	switch {
	case servicenow.KindOf(err) == servicenow.KindTableDenied:
		return doubt, false, servicenow.ByRole(err, roles)
	case servicenow.KindOf(err) == servicenow.KindCredentials: // The API's documentation lists no 403.
		return doubt, false, fmt.Errorf("%w; this API may answer the same to a user without the role %s", err, roles)
	case err != nil && blamesSource(err.Error()):
		return doubt, false, a.wrongSource(err.Error())
	case apply.NotOffered(err):
		return doubt, false, fmt.Errorf("the user needs the role %s, and any gateway must pass %s: %w", roles, dryRunPath, err)
	case err != nil:
		return doubt, false, err
	}
	all, err := a.readResults(resp)
	doubt, isInDoubt = all.doubtOfSource()
	return doubt, isInDoubt, err
}

// doubtOfSource returns a problem of the kind that a wrong data source gives.
func (all results) doubtOfSource() (_ Problem, found bool) {
	for _, r := range all.Items {
		problems := r.problems()
		if at := slices.IndexFunc(problems, func(p Problem) bool { return p.Code == invalidInputData }); at >= 0 {
			return problems[at], true
		}
		// A lock or a rule may stop one source and not another, although both are choices.
		if strings.Contains(r.Operation, "INCOMPLETE") && !hasCode(problems, lockTimeout) && !hasCode(problems, insertNotAllowed) {
			return problems[0], true
		}
	}
	return Problem{}, false
}

// isBlamed reports whether the words are about this data source, which a dry run may not check. It is strict, since a mistake
// would hold a bad message for ever, and the instance's words quote the payload.
func (a api) isBlamed(words string, sent payload) bool {
	named := regexp.MustCompile(`(?i:data.source)[ :\['"]+` + regexp.QuoteMeta(a.source))
	resembles := func(other string) bool { return other != a.source && strings.Contains(other, a.source) }
	return named.MatchString(words) && !named.Match(encode(sent)) && !slices.ContainsFunc(sent.sources(), resembles)
}

// sources returns the data sources that the payload names itself.
func (p payload) sources() (names []string) {
	for i := range p.Items {
		for _, row := range p.Items[i].rows() {
			names = append(names, row.Source.Name, row.Values.text("discovery_source"))
		}
	}
	for _, rel := range p.Relations {
		names = append(names, rel.Source.Name)
	}
	return names
}
