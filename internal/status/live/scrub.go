package live

import (
	"regexp"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/health"
)

var (
	userinfo = regexp.MustCompile(`://[^/\s"]*@`)
	urlQuery = regexp.MustCompile(`(://[^\s"?]*\?|\bsysparm_query=)[^\s"]+`)
)

// WithoutURLSecrets hides the login and the query of any URL that an error quotes.
func WithoutURLSecrets(text string) string {
	return urlQuery.ReplaceAllString(userinfo.ReplaceAllString(text, "://"+health.Hidden+"@"), "${1}"+health.Hidden)
}

// publicText words a table's failure for anyone who can reach the port. The instance may have echoed a query in it.
func publicText(failure error, state capture.Status) string {
	text := health.WithoutQuery(health.Public(failure), state.Table.Filter.String())
	for _, resend := range state.Asked.Resends {
		text = health.WithoutQuery(text, resend.Query)
	}
	return WithoutURLSecrets(text)
}
