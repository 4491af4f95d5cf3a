package live

import "regexp"

var (
	userinfo = regexp.MustCompile(`://[^/\s"]*@`)
	urlQuery = regexp.MustCompile(`(://[^\s"?]*\?|\bsysparm_query=)[^\s"]+`)
)

// withoutURLSecrets hides the login and the query of any URL that an error quotes.
func withoutURLSecrets(text string) string {
	return urlQuery.ReplaceAllString(userinfo.ReplaceAllString(text, "://"+hidden+"@"), "${1}"+hidden)
}

const hidden = "[hidden]"
