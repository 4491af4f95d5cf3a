package servicenow

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

var (
	instanceName  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]*$`)
	leadingScheme = regexp.MustCompile(`^[A-Za-z0-9]+://`)
	tableName     = regexp.MustCompile(`^[a-z0-9_]{1,255}$`)
	fieldPath     = regexp.MustCompile(`^[a-z0-9_]+(\.[a-z0-9_]+)*$`)
)

// ParseURL reduces an instance name, a host or any URL of the instance to its scheme and host.
// Errors never repeat the text, which may hold a password.
func ParseURL(text string) (*url.URL, error) {
	const remedy = "give the instance's name (acme) or address (https://acme.service-now.com)"
	text = strings.TrimSpace(text)
	switch {
	case text == "":
		return nil, errors.New("url is empty: " + remedy)
	case instanceName.MatchString(strings.TrimSuffix(text, "/")):
		text = "https://" + strings.TrimSuffix(text, "/") + ".service-now.com"
	case !leadingScheme.MatchString(text):
		text = "https://" + text
	}
	// A URL pasted from a browser can hold escapes that url.Parse refuses, and only its start matters.
	scheme, rest, _ := strings.Cut(text, "://")
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		rest = rest[:end]
	}
	parsed, err := url.Parse(scheme + "://" + rest)
	if err != nil || parsed.Hostname() == "" || (parsed.Scheme != "https" && parsed.Scheme != "http") {
		return nil, errors.New("url is not an http or https address: " + remedy)
	}
	if parsed.User != nil {
		return nil, errors.New("url contains a login: remove it, and set auth.username and auth.password")
	}
	host := strings.ToLower(parsed.Host)
	defaultPort := map[string]string{"https": ":443", "http": ":80"}[parsed.Scheme]
	return &url.URL{Scheme: parsed.Scheme, Host: strings.TrimSuffix(host, defaultPort)}, nil
}

// CheckTableName refuses anything that is not a table's internal name, and so anything that could alter a URL.
func CheckTableName(name string) error {
	if !tableName.MatchString(name) {
		return fmt.Errorf("%q is not a table name: use the name, not the label, in lower-case letters, digits and underscores (change_request)", name)
	}
	return nil
}

// CheckFieldName refuses anything that is not a column name or a dot-walk, and so anything that could alter a query.
func CheckFieldName(name string) error {
	if !fieldPath.MatchString(name) {
		return fmt.Errorf("%q is not a field name: use the column name, not the label, in lower case (short_description, caller_id.name)", name)
	}
	return nil
}

// TablePath is the Table API's path for a table whose name has been checked.
func TablePath(table string) string { return "/api/now/table/" + table }

// RecordPath is the Table API's path for one record. The id stays one path segment.
func RecordPath(table, id string) (string, error) {
	if err := CheckTableName(table); err != nil {
		return "", err
	}
	// Proxies and servlet containers decode and resolve some of these even when they are escaped.
	if id == "" || id == "." || id == ".." || strings.ContainsAny(id, `/\?#;%`) || strings.ContainsFunc(id, isControl) {
		return "", fmt.Errorf("%q cannot be a sys_id: it must not be empty or contain / \\ ? # ; %% or a control character", id)
	}
	return TablePath(table) + "/" + url.PathEscape(id), nil
}

func isControl(r rune) bool { return r < ' ' || r == 0x7f }
