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

// Public hides the logins in a text, and the queries of the running tables, which the instance may have echoed.
func (r *Registry) Public(text string) string {
	for _, in := range r.inputs.all() {
		for i := range in.Config.Tables {
			text = health.WithoutQuery(text, in.Config.Tables[i].Filter.String())
		}
	}
	return WithoutURLSecrets(text)
}

// publicText words a table's failure for anyone who can reach the port. The instance may have echoed a query in it.
func publicText(failure error, state capture.Status) string {
	text := health.WithoutQuery(health.Public(failure), state.Table.Filter.String())
	for _, resend := range state.Asked.Resends {
		text = health.WithoutQuery(text, resend.Query)
	}
	return WithoutURLSecrets(text)
}
