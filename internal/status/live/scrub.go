package live

import (
	"regexp"
	"strings"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/health"
)

var (
	userinfo = regexp.MustCompile(`://[^/\s"]*@`)
	urlQuery = regexp.MustCompile(`(://[^\s"?]*\?|\bsysparm_query=)[^\s"]+`)
)

// withoutURLSecrets hides the login and the query of any URL that an error quotes.
func withoutURLSecrets(text string) string {
	return urlQuery.ReplaceAllString(userinfo.ReplaceAllString(text, "://"+health.Hidden+"@"), "${1}"+health.Hidden)
}

// publicText words a table's failure for anyone who can reach the port. The instance may have echoed a query in it.
func publicText(failure error, state capture.Status) string {
	text, queries := health.Public(failure), []string{state.Table.Filter.String()}
	if state.Acknowledged != nil {
		for _, resend := range state.Acknowledged.Resends {
			queries = append(queries, resend.Query)
		}
	}
	for _, query := range queries {
		// Term by term, since requests put other terms between them.
		for term := range strings.SplitSeq(query, "^") {
			if term = strings.TrimPrefix(term, "NQ"); len(term) >= len("a=b") {
				text = strings.ReplaceAll(text, term, health.Hidden)
			}
		}
	}
	return withoutURLSecrets(text)
}
