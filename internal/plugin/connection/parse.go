package connection

import (
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/keystore"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/storeconfig"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// shared makes every component in the process keep to one request limit per instance.
var shared servicenow.Registry

// NewClient makes a client from the fields of Fields. It reports metrics and warnings through res.
func NewClient(conf *service.ParsedConfig, res *service.Resources) (*servicenow.Client, error) {
	config, stores, err := parse(conf)
	if err != nil {
		return nil, err
	}
	for _, warning := range warningsAbout(conf, config.URL, stores) {
		res.Logger().Warn(warning)
	}
	config.Observer = newMetrics(res.Metrics(), res.Logger(), config.URL.Host+config.URL.Path, stores.Expiry())
	return servicenow.New(config)
}

// Parse reads the fields of Fields.
func Parse(conf *service.ParsedConfig) (config servicenow.Config, warnings []string, err error) {
	config, stores, err := parse(conf)
	if err != nil {
		return config, nil, err
	}
	return config, warningsAbout(conf, config.URL, stores), nil
}

func warningsAbout(conf *service.ParsedConfig, address *url.URL, stores keystore.Stores) (warnings []string) {
	if prefix := servicenow.BasePathIn(configread.New(conf).String("url")); prefix != "" && address.Path == "" {
		warnings = append(warnings, "the path in url is not used; if it is a gateway's prefix, set base_path: "+prefix)
	}
	if address.Scheme == "http" && !isLoopback(address.Hostname()) {
		warnings = append(warnings, "url is plain http, so credentials and rows cross the network unencrypted; use https")
	}
	if warning := stores.Warning(time.Now()); warning != "" {
		warnings = append(warnings, warning)
	}
	return warnings
}

func parse(conf *service.ParsedConfig) (config servicenow.Config, stores keystore.Stores, err error) {
	read := configread.New(conf)
	address, proxy := read.String("url"), read.String("proxy_url")
	config = servicenow.Config{
		Registry:         &shared,
		Headers:          read.SecretMap("headers"),
		FreshSessions:    !read.Bool("reuse_sessions"),
		MaxConcurrent:    read.IntAtLeast(1, "max_concurrent_requests"),
		RequestsPerHour:  read.IntAtLeast(0, "requests_per_hour"),
		Timeout:          read.PositiveDuration("timeout"),
		MaxResponseBytes: read.Bytes("max_response_bytes"),
		Retry: servicenow.RetryPolicy{
			MaxAttempts:     read.IntAtLeast(1, "retry", "max_attempts"),
			InitialInterval: read.PositiveDuration("retry", "initial_interval"),
			MaxInterval:     read.PositiveDuration("retry", "max_interval"),
			MaxElapsed:      read.Duration("retry", "max_elapsed_time"),
			Jitter:          servicenow.DefaultRetry.Jitter,
		},
		Auth: servicenow.Auth{
			Type:     servicenow.AuthType(strings.ToLower(read.String("auth", "type"))),
			Username: read.String("auth", "username"),
			OAuth: servicenow.OAuth{
				Grant:    servicenow.Grant(strings.ToLower(read.String("auth", "grant"))),
				ClientID: read.String("auth", "client_id"),
				TokenURL: read.String("auth", "token_url"),
				Scope:    read.String("auth", "scope"),
				KeyID:    read.String("auth", "key_id"),
				Issuer:   read.String("auth", "issuer"),
			},
			Reload: func() (servicenow.Secrets, error) { return readSecrets(conf) },
		},
	}
	config.URL, err = parseAddress(address, read.String("base_path"))
	read.Check(err)
	config.Proxy, err = parseProxy(proxy)
	read.Check(err)
	config.Auth.Secrets, err = config.Auth.Reload()
	read.Check(err)
	if read.Has("tls") {
		stores, err = storeconfig.FromParsed(conf.Namespace("tls"))
		read.Check(err, "tls")
		config.TLS = stores.TLSConfig()
	}
	return config, stores, read.Err()
}

func parseAddress(text, basePath string) (*url.URL, error) {
	address, err := servicenow.ParseURL(text)
	if err != nil {
		return nil, err
	}
	address.Path, err = servicenow.ParseBasePath(basePath)
	return address, err
}

func readSecrets(conf *service.ParsedConfig) (servicenow.Secrets, error) {
	read := configread.New(conf)
	secrets := servicenow.Secrets{
		Password:           read.Secret("auth", "password"),
		APIKey:             read.Secret("auth", "api_key"),
		ClientSecret:       read.Secret("auth", "client_secret"),
		PrivateKey:         read.Secret("auth", "private_key"),
		PrivateKeyPassword: read.Secret("auth", "private_key_password"),
	}
	return secrets, read.Err()
}

// parseProxy never repeats the text, which may hold a password.
func parseProxy(text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); text == "" {
		return nil, nil
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	proxy, err := url.Parse(text)
	if err != nil || proxy.Hostname() == "" || strings.Contains(proxy.Path+proxy.RawQuery+proxy.Fragment, "@") ||
		!slices.Contains([]string{"http", "https", "socks5", "socks5h"}, proxy.Scheme) {
		return nil, errors.New("proxy_url is not of the form http://user:password@host:port; percent-encode any special character in the login")
	}
	return proxy, nil
}

func isLoopback(host string) bool {
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
