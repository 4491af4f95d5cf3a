package cmdbapi

import (
	"context"
	"regexp"
	"slices"
)

// dependentClass matches the stock classes that are identified within their host, and whose names repeat from one to the next.
var dependentClass = regexp.MustCompile(`^cmdb_ci_(appl|app_server|db_\w*instance|\w*web_server|disk|file_system)(_|$)`)

// twoNamesakes is one application on each of two servers.
var twoNamesakes = []byte(`{"items":[
{"className":"cmdb_ci_linux_server","values":{"name":"snconnect-dry-run-1"}},
{"className":"cmdb_ci_linux_server","values":{"name":"snconnect-dry-run-2"}},
{"className":"cmdb_ci_appl","values":{"name":"snconnect-dry-run","running_process_command":"snconnect-dry-run"}},
{"className":"cmdb_ci_appl","values":{"name":"snconnect-dry-run","running_process_command":"snconnect-dry-run"}}],
"relations":[{"parent":2,"child":0,"type":"Runs on::Runs"},{"parent":3,"child":1,"type":"Runs on::Runs"}]}`)

// tellsNamesakesApart asks the dry run whether equal items on two hosts stay two CIs in one call. The API is documented only
// to merge equal items, and no later write would undo that, so any failure counts as no.
func (a api) tellsNamesakesApart(ctx context.Context) bool {
	const items = 4
	var all results
	err := a.client.Retry(ctx, func() error {
		resp, err := a.client.Send(ctx, a.request(dryRunPath, twoNamesakes))
		if err == nil {
			all, err = a.readResults(resp)
		}
		return err
	})
	return err == nil && covers(all.Items, items) &&
		!slices.ContainsFunc(all.Items, func(r result) bool { return len(r.Inputs) != 1 || !r.written() })
}
