package migrate

import (
	"cmp"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// loginKeys are a product's names for the keys of a login.
type loginKeys struct{ user, password, clientID, clientSecret, tokenURL, scope string }

const timeoutComment = "For a whole request, so it is the old limits for connecting and for an answer together."

// confluentInstance returns the connection fields for any of Confluent's connectors.
func (m *migration) confluentInstance() object {
	keys := loginKeys{
		user: m.pick("servicenow.username", "servicenow.user", "connection.user"), password: m.pick("servicenow.password", "connection.password"),
		clientID: "oauth2.client.id", clientSecret: "oauth2.client.secret", tokenURL: "oauth2.token.url", scope: "oauth2.client.scope",
	}
	var headers object
	grant, implied := "", "basic"
	if m.peek(keys.clientID) != "" {
		implied = "oauth2"
	}
	if cmp.Or(m.choice("auth.type", "auth.type", "", "basic", "oauth2"), implied) == "oauth2" {
		grant = "client_credentials"
		m.expect("oauth2.token.property", "it is the standard one", "the token is read from access_token only", "access_token")
		m.expect("oauth2.jwt.enabled", "the grant is client_credentials", "set auth.grant to jwt_bearer, with the keystore's key as PEM "+
			"in auth.private_key and the claims in auth.username, auth.issuer and auth.key_id", "false")
		headers = m.tokenHeaders()
	}
	m.drop("the login does not use it", "oauth2.token.property", "oauth2.client.header*", "oauth2.jwt.*")
	if strings.EqualFold(m.peek(keys.scope), "any") {
		m.drop("any means no scope", keys.scope)
		keys.scope = ""
	}

	var tls object
	if strings.EqualFold(m.peek("servicenow.ssl.enabled"), "false") {
		m.drop("servicenow.ssl.enabled is false", "servicenow.ssl.keystore*", "servicenow.ssl.truststore*")
	} else {
		for _, name := range []string{"keystore", "truststore"} {
			prefix := "servicenow.ssl." + name
			location := m.pick(prefix+".path", prefix+".location", prefix+"file", prefix+"."+name+"file")
			keys := storeKeys{location: location, password: prefix + ".password"}
			if name == "keystore" {
				keys.keyPassword = "servicenow.ssl.key.password"
			}
			tls = append(tls, field{name, m.instanceStore(name, keys)})
		}
	}
	answer := max(m.millis("read.timeout.ms", "timeout", 20000), m.millis("write.timeout.ms", "timeout", 20000))
	retries := m.number(m.pick("retry.max.times", "max.retries"), "retry.max_attempts, which counts the first try too", 3, 0)
	return object{
		{"url", m.instanceURL("servicenow.url")},
		{"base_path", m.basePath("servicenow.url")},
		{"headers", headers},
		{"auth", m.login(keys, grant)},
		{"timeout", commented{timeoutComment, duration(m.millis("connection.timeout.ms", "timeout", 50000) + answer)}},
		{"retry", object{
			{"max_attempts", integer(retries + 1)},
			{"initial_interval", when(m.has("retry.backoff.ms"), duration(m.millis("retry.backoff.ms", "retry.initial_interval", 500)))},
		}},
		{"tls", tls},
		{"proxy_url", m.confluentProxy()},
	}
}

// snowInstance returns the connection fields for kafka-connect-servicenow. limit, if not 0, caps the requests in flight.
func (m *migration) snowInstance(limit int) object {
	grant := ""
	if m.choice("snow.auth.type", "auth.type", "basic", "oauth2") == "oauth2" {
		grant = m.choice("snow.oauth.grant.type", "auth.grant", "client_credentials", "password")
	}
	m.drop("the login is basic", "snow.oauth.grant.type")
	if servicenow.PathIn(m.peek("snow.url")) != "" {
		m.notes.check("The connector ignored the path in snow.url, and so does the pipeline. If it is a gateway's prefix, put it in base_path.")
	}
	m.drop("a 429 always halves the requests in flight for a while", "snow.http.adaptive.throttling")
	m.drop("requests are sent as snconnect; adjust any rule on the instance that goes by the agent", "snow.http.user.agent")

	var tls object
	for _, name := range []string{"keystore", "truststore"} {
		prefix := "snow.tls." + name
		m.choice(prefix+".type", "tls."+name+", whose format is told from the file", "JKS", "PKCS12", "PEM")
		tls = append(tls, field{name, m.instanceStore(name, storeKeys{location: prefix + ".path", password: prefix + ".password"})})
	}
	slots := m.number("snow.http.max.concurrent.requests", "max_concurrent_requests", 8, 1)
	timeout := m.millis("snow.http.connect.timeout.ms", "timeout", 10000) + m.millis("snow.http.request.timeout.ms", "timeout", 60000)
	largest := m.number("snow.http.max.response.bytes", "max_response_bytes", 0, 1024)
	return object{
		{"url", m.instanceURL("snow.url")},
		{"auth", m.login(loginKeys{
			user: "snow.auth.username", password: "snow.auth.password", clientID: "snow.oauth.client.id",
			clientSecret: "snow.oauth.client.secret", tokenURL: "snow.oauth.token.url", scope: "snow.oauth.scope",
		}, grant)},
		{"max_concurrent_requests", integer(min(slots, cmp.Or(limit, slots)))},
		{"timeout", commented{timeoutComment, duration(timeout)}},
		{"max_response_bytes", when(largest > 0, integer(largest)+"B")},
		{"retry", object{
			{"max_attempts", integer(m.number("snow.retry.max.attempts", "retry.max_attempts", 5, 1))},
			{"initial_interval", duration(m.millis("snow.retry.initial.backoff.ms", "retry.initial_interval", 500))},
			{"max_interval", duration(m.millis("snow.retry.max.backoff.ms", "retry.max_interval", 30000))},
			{"max_elapsed_time", duration(m.millis("snow.retry.max.elapsed.ms", "retry.max_elapsed_time", int(5*time.Minute/time.Millisecond)))},
		}},
		{"tls", tls},
		{"proxy_url", m.snowProxy()},
	}
}

func (m *migration) instanceURL(key string) node {
	const name = "SERVICENOW_URL"
	value := m.peek(m.require(key))
	if providerReference.MatchString(value) {
		return m.secret(key, name)
	}
	// An @ anywhere may end a login whose password holds a slash, and then what parses as the host is part of it.
	parsed, err := servicenow.ParseURL(value)
	if err != nil || strings.Contains(value, "@") {
		m.flag(key, "it is not a plain http or https address; put the instance's address, without a login, in "+name)
		return expression(m.env.required(name, "the instance's address"))
	}
	m.claim(key, "url")
	return text(parsed.String())
}

// login returns the auth object. grant is empty for a basic login.
func (m *migration) login(keys loginKeys, grant string) object {
	nameOr := func(key, target, name string) node {
		if m.peek(key) == "" {
			return m.secret(key, name)
		}
		return m.visible(key, target, name)
	}
	auth := object{{"type", text("basic")}}
	if grant != "" {
		auth = object{
			{"type", text("oauth2")},
			{"grant", text(grant)},
			{"client_id", nameOr(keys.clientID, "auth.client_id", "SERVICENOW_CLIENT_ID")},
			{"client_secret", m.secret(keys.clientSecret, "SERVICENOW_CLIENT_SECRET")},
			{"token_url", m.address(keys.tokenURL, "auth.token_url", "SERVICENOW_TOKEN_URL")},
			{"scope", optional(m.text(keys.scope, "auth.scope"))},
		}
	}
	if grant != "client_credentials" {
		auth = append(auth,
			field{"username", nameOr(keys.user, "auth.username", "SERVICENOW_USERNAME")},
			field{"password", m.secret(keys.password, "SERVICENOW_PASSWORD")})
	}
	m.drop("this kind of login does not use it", keys.user, keys.password, keys.clientID, keys.clientSecret, keys.tokenURL, keys.scope)
	return auth
}

func (m *migration) confluentProxy() node {
	const key, name = "proxy.url", "SERVICENOW_PROXY_URL"
	loginKeys := []string{"proxy.user", "proxy.password"}
	defer m.drop("no proxy login is in use", loginKeys...)
	if m.peek(key) == "" || m.peek(loginKeys[0]) == "" {
		return m.address(key, "proxy_url", name)
	}
	for _, part := range append(loginKeys, key) {
		m.claim(part, "the variable "+name)
	}
	return block(m.env.required(name, "proxy.* as http://USER:PASSWORD@HOST:PORT, percent-encoded"))
}

func (m *migration) snowProxy() node {
	const key, name = "snow.http.proxy.url", "SERVICENOW_PROXY_URL"
	loginKeys := []string{"snow.http.proxy.username", "snow.http.proxy.password"}
	defer m.drop("no proxy login is in use", loginKeys...)
	if m.peek(key) != "" && m.peek(loginKeys[0]) != "" {
		for _, part := range append(loginKeys, key) {
			m.claim(part, "the variable "+name)
		}
		return block(m.env.required(name, "snow.http.proxy.* as http://USER:PASSWORD@HOST:PORT, percent-encoded; the old default port was 3128"))
	}
	if proxy, err := url.Parse(m.peek(key)); err == nil && proxy.Host != "" && proxy.Port() == "" && addressWithoutLogin.MatchString(m.peek(key)) {
		m.claim(key, "proxy_url")
		return text(proxy.Scheme + "://" + net.JoinHostPort(proxy.Hostname(), "3128"))
	}
	return m.address(key, "proxy_url", name)
}
