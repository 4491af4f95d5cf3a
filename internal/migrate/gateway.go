package migrate

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// pastPrefix finds a URL that goes on into the instance's API or one of its pages, or a path on the instance's own host.
var pastPrefix = regexp.MustCompile(`(?i)/api/now(?:/|$)|\.do/?(?:$|[?#])|\.service-now\.com(?::\d+)?/+[^/]`)

// basePath returns a URL's whole path, since Confluent's connectors append the API's path to whatever it is.
func (m *migration) basePath(key string) node {
	address := m.peek(key)
	if strings.Contains(address, "@") { // What looks like a path may be the end of a password.
		return nil
	}
	path := servicenow.PathIn(address)
	prefix, err := servicenow.ParseBasePath(path)
	if err != nil || (path != "" && pastPrefix.MatchString(address)) {
		m.flag(key, "its path is not a plain prefix, and was left out; behind a gateway, put what stands before /api/now in base_path")
		return nil
	}
	return optional(prefix)
}

var namedHeader = regexp.MustCompile(`^\s*([A-Za-z][A-Za-z0-9-]*)\s*:`)

// tokenHeaders turns Source V2's Name:value list into headers, each with its value in a variable.
func (m *migration) tokenHeaders() (headers object) {
	const key = "oauth2.client.headers"
	separator := cmp.Or(m.claim("oauth2.client.header.separator", "the entries of headers"), "|")
	for item := range strings.SplitSeq(m.claim(key, "headers"), separator) {
		found := namedHeader.FindStringSubmatch(item)
		switch {
		case strings.TrimSpace(item) == "":
		case found != nil && strings.EqualFold(found[1], "Content-Type"): // The connector replaced it too.
		case found == nil || !servicenow.MaySetHeader(found[1], servicenow.AuthOAuth2):
			m.flag(key, "an entry is not Name:value, or names a header that the client sets itself; add what the gateway needs to headers")
		default:
			variable := "SERVICENOW_HEADER_" + strings.ToUpper(strings.ReplaceAll(found[1], "-", "_"))
			headers = append(headers, field{found[1], block(m.env.required(variable, "that header's value in "+key))})
		}
	}
	if headers != nil {
		m.notes.check("The connector sent " + key + " only when it asked for a token. The pipeline sends headers with every request.")
	}
	return headers
}
