package servicenow

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	pathSegment = regexp.MustCompile(`^\.*[\w~:@+=,-][\w.~:@+=,-]*$`)
	// instancePath finds where the instance's own part of a path begins: its API, a page, a workspace or a stock portal.
	instancePath = regexp.MustCompile(`/(?:api/now|api/sn_\w+|now/(?:nav|sow|workspace|cmdb)|[^/]*\.do)\b.*|/api/?$|^/(?:now|x|sp|esc|csm|kb)(?:/.*)?$`)
	headerName   = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	// ownHeaders frame a request, or decide what its answer looks like.
	ownHeaders = []string{
		"Accept", "Accept-Encoding", "Connection", "Content-Encoding", "Content-Length", "Content-Type", "Cookie", "Host",
		"Transfer-Encoding",
	}
)

// ParseBasePath returns a gateway's prefix with a slash before it and none after, or "" for none.
func ParseBasePath(text string) (string, error) {
	if text = strings.Trim(strings.TrimSpace(text), "/"); text == "" {
		return "", nil
	}
	for segment := range strings.SplitSeq(text, "/") {
		if !pathSegment.MatchString(segment) {
			return "", errors.New("base_path is not a plain path: give only what stands between the host and /api, such as /itsm/prod")
		}
	}
	return "/" + text, nil
}

// BasePathIn returns the part of a URL's path that ParseURL drops and that looks like a gateway's prefix, or "".
func BasePathIn(text string) string {
	address, err := ParseURL(text)
	if err != nil || strings.HasSuffix(address.Hostname(), ".service-now.com") {
		return ""
	}
	prefix, _ := ParseBasePath(instancePath.ReplaceAllString(PathIn(text), "")) // What is no base path gives "".
	return prefix
}

// PathIn returns the path that ParseURL drops, as it is written and without a slash at its end, or "".
func PathIn(text string) string {
	if _, err := ParseURL(text); err != nil {
		return ""
	}
	text = leadingScheme.ReplaceAllString(strings.TrimSpace(text), "")
	if end := strings.IndexAny(text, "?#"); end >= 0 {
		text = text[:end]
	}
	_, path, _ := strings.Cut(text, "/")
	return strings.TrimRight("/"+path, "/")
}

// MaySetHeader reports whether a header is free for the user: the client needs it neither for itself nor for this login.
func MaySetHeader(name string, auth AuthType) bool {
	login := map[AuthType]string{AuthBasic: "Authorization", AuthOAuth2: "Authorization", AuthAPIKey: "X-Sn-Apikey"}[auth]
	name = http.CanonicalHeaderKey(name)
	return name != login && !slices.Contains(ownHeaders, name)
}

// checkHeaders never repeats a value, nor a name that is not one and so may hold a value.
func checkHeaders(headers map[string]string, auth AuthType) (http.Header, error) {
	header := http.Header{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		value, canonical := strings.TrimSpace(headers[name]), http.CanonicalHeaderKey(name)
		switch {
		case !headerName.MatchString(name):
			return nil, errors.New("headers has a name with a space, a colon or another character that HTTP forbids: write Name: value")
		case !MaySetHeader(name, auth):
			return nil, fmt.Errorf("headers cannot set %s, which the client sets itself under auth.type %s: remove it", canonical, auth)
		case header[canonical] != nil:
			return nil, fmt.Errorf("headers has %s twice, in different letter case: remove one", canonical)
		case strings.ContainsFunc(value, isControl):
			return nil, fmt.Errorf("the value of %s in headers has a line break or another control character: write it on one line", name)
		case value != "":
			header.Set(name, value)
		}
	}
	return header, nil
}

// headerSecrets lists what to hide in text that may echo the headers. Hiding a value such as 1 would only garble it.
func headerSecrets(headers map[string]string) (secrets []string) {
	const shortest = 4
	for _, value := range headers {
		for word := range strings.FieldsSeq(value) {
			if len(word) >= shortest {
				secrets = append(secrets, word)
			}
		}
	}
	return secrets
}

// headerTransport adds the configured headers. As a transport it also serves the OAuth library's requests, which may go to
// a party that must not learn a gateway's key.
type headerTransport struct {
	next   http.RoundTripper
	host   *url.URL
	header http.Header
}

func (t headerTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if origin(req.URL) == origin(t.host) {
		req = req.Clone(req.Context())
		maps.Copy(req.Header, t.header)
	}
	return t.next.RoundTrip(req)
}

// origin is the same for two spellings of one scheme, host and port.
func origin(address *url.URL) string {
	defaultPort := ":80"
	if address.Scheme == "https" {
		defaultPort = ":443"
	}
	return address.Scheme + "://" + strings.TrimSuffix(strings.ToLower(address.Host), defaultPort)
}

func (t headerTransport) CloseIdleConnections() { closeIdleConnections(t.next) }

func closeIdleConnections(transport http.RoundTripper) {
	(&http.Client{Transport: transport}).CloseIdleConnections()
}
