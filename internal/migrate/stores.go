package migrate

import (
	"path"
	"strings"
)

// storeKeys are the keys that describe one keystore or truststore file. keyPassword is empty where there is no such key.
type storeKeys struct{ location, password, keyPassword string }

// store returns a keystore or truststore object for a file.
func (m *migration) store(target, variable string, keys storeKeys) object {
	location := m.peek(keys.location)
	if location == "" {
		m.drop("there is no such store", keys.location, keys.password)
		return nil
	}
	if strings.EqualFold(path.Ext(location), ".jceks") {
		m.flag(keys.location, "JCEKS cannot be read; convert the file with keytool -importkeystore -srckeystore FILE "+
			"-destkeystore FILE.p12 -deststoretype PKCS12, and give the new path")
	}
	store := object{{"path", m.path(keys.location, target+".path", variable)}}
	password, keyPassword := m.claim(keys.password, "the variable "+variable+"_PASSWORD"), m.peek(keys.keyPassword)
	switch {
	case password != "":
		store = append(store, field{"password", m.secret(keys.password, variable+"_PASSWORD")})
	case keyPassword != "":
		return append(store, field{"password", m.secret(keys.keyPassword, variable+"_PASSWORD")})
	}
	if keyPassword != "" && keyPassword != password {
		store = append(store, field{"key_password", m.secret(keys.keyPassword, variable+"_KEY_PASSWORD")})
	}
	m.drop("the key is opened with the keystore's password", keys.keyPassword)
	return store
}

func (m *migration) instanceStore(name string, keys storeKeys) object {
	return m.store("tls."+name, "SERVICENOW_"+strings.ToUpper(name), keys)
}

// storeFile returns the client's keystore or truststore. variable begins the names of its environment variables.
func (c client) storeFile(name, variable string) object {
	prefix := "ssl." + name + "."
	c.m.choice(c.key(prefix+"type"), name+", whose format is told from its content", "JKS", "PKCS12", "PEM")
	keys := storeKeys{location: c.key(prefix + "location"), password: c.key(prefix + "password")}
	if name == "keystore" {
		keys.keyPassword = c.key("ssl.key.password")
	}
	return c.m.store(name, variable+"_"+strings.ToUpper(name), keys)
}

// security returns the tls block, which takes plain PEM, and the keystore and truststore for any other file.
func (c client) security(protocol string) (tls, keystore, truststore object) {
	if strings.HasSuffix(protocol, "PLAINTEXT") {
		c.m.drop("the connection has no TLS", c.keys("ssl.*")...)
		return nil, nil, nil
	}
	enabled := truth(true)
	if protocol == "" {
		enabled = scalar(c.m.env.defaulted(c.variable+"_TLS", "false", "true if the brokers use TLS"))
	}
	tls = object{{"enabled", enabled}, {"root_cas", c.m.certificates(c.key("ssl.truststore.certificates"), "tls.root_cas")}}
	switch key := c.key("ssl.truststore.location"); {
	case c.m.peek(key) == "":
	case strings.HasSuffix(c.m.peek(key), "cacerts"):
		c.m.drop("the system's own certificate authorities are trusted", key)
		c.m.notes.check(key + " names Java's cacerts, so the system's certificate authorities are trusted instead. If a private CA was " +
			"added to that file, name the file in truststore.path.")
	case c.isPEM("truststore"):
		tls = append(tls, field{"root_cas_file", c.m.path(key, "tls.root_cas_file", c.variable+"_CA_FILE")})
	default:
		truststore = c.storeFile("truststore", c.variable)
	}

	inline, location := c.key("ssl.keystore.key"), c.key("ssl.keystore.location")
	switch {
	case c.m.peek(inline) != "":
		tls = append(tls, field{"client_certs", sequence{object{
			{"cert", c.m.certificates(c.key("ssl.keystore.certificate.chain"), "tls.client_certs")},
			// Line breaks in a variable arrive as \n, which only double quotes turn back.
			{"key", scalar(`"` + c.m.secret(inline, c.variable+"_KEY_PEM") + `"`)},
		}}})
		c.m.flagUnclaimed("tls.client_certs needs the key unencrypted; decrypt it with openssl pkey", c.keys("ssl.key.password")...)
	case c.m.peek(location) == "":
	case c.isPEM("keystore") && c.m.peek(c.key("ssl.key.password")) == "":
		file := c.m.path(location, "tls.client_certs", c.variable+"_CLIENT_PEM_FILE")
		tls = append(tls, field{"client_certs", sequence{object{{"cert_file", file}, {"key_file", file}}}})
	default:
		keystore = c.storeFile("keystore", c.variable)
	}
	c.m.drop("no store needs it", c.keys("ssl.truststore.*", "ssl.keystore.*", "ssl.key.password")...)
	return tls, keystore, truststore
}

func (c client) isPEM(store string) bool {
	return strings.EqualFold(c.m.peek(c.key("ssl."+store+".type")), "PEM")
}
