// Package rediscache registers the redis cache.
package rediscache

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/cachetraits"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/hosting"
	"github.com/snconnect/snconnect/internal/wait"
)

func spec() *service.ConfigSpec {
	return service.NewConfigSpec().
		Stable().
		Summary("Stores items in Redis: one server, a cluster, or a master that Sentinel watches.").
		Description("Items are as durable as the server. For checkpoints, run it with `appendonly yes` and `maxmemory-policy noeviction`. "+
			"A server that cannot be reached is an error, never a missing key.").
		Fields(
			service.NewStringField("url").
				Description("The server, as `redis://[user:password@]host:port[/database]`; `rediss://` turns TLS on. Percent-encode special characters in the password. "+
					"For `cluster` (some of the nodes) and `failover` (the sentinels), give several, separated by commas; the first one's credentials and database apply. "+
					"Sentinels get the same password unless the URL names a user; `?sentinel_username=...&sentinel_password=...` gives them their own.").
				Example("redis://localhost:6379").
				Example("redis://sentinel-1:26379,redis://sentinel-2:26379").
				Secret(),
			service.NewStringEnumField("kind", "simple", "cluster", "failover").
				Description("`simple` is one server, `cluster` is Redis Cluster, and `failover` asks Sentinel for the current master.").
				Default("simple").Advanced(),
			service.NewStringField("master").
				Description("The name that the sentinels know the master by. Required for `failover`.").
				Default("").Example("mymaster").Advanced(),
			service.NewStringField("client_name").
				Description("The name shown by `CLIENT LIST`. Set it empty behind a proxy that refuses `CLIENT SETNAME`.").
				Default("snconnect").Advanced(),
			service.NewTLSToggledField("tls"),
			service.NewStringField("prefix").
				Description("Text put in front of every key, to share a database with others.").
				Optional(),
			service.NewStringField("default_ttl").
				Description("How long an item lives when it is written without a TTL. Empty or zero means for ever. It does not apply to checkpoints, which never expire.").
				Example("24h").Optional().Advanced(),
			service.NewBackOffField("retries", false, &backoff.ExponentialBackOff{
				InitialInterval: 500 * time.Millisecond, MaxInterval: time.Second, MaxElapsedTime: 5 * time.Second,
			}).Advanced(),
		).
		Example("Checkpoints in Redis", "", `
cache_resources:
  - label: cursors
    redis:
      url: '${REDIS_URL:redis://localhost:6379}'
      prefix: 'snconnect:'
`)
}

func init() {
	// go-redis would print each failed dial to stderr, outside the log's format. The errors reach the caller anyway.
	logging.Disable()
	cachetraits.Declare[cache](cachetraits.Traits{Kind: "redis", Reach: cachetraits.AllProcesses, ZeroTTLIsForever: true})
	service.MustRegisterCache("redis", spec(), func(conf *service.ParsedConfig, res *service.Resources) (service.Cache, error) {
		c, err := newCache(conf, res)
		if err != nil {
			return nil, fmt.Errorf("redis cache: %w", err)
		}
		return c, nil
	})
}

func newCache(conf *service.ParsedConfig, res *service.Resources) (*cache, error) {
	read := configread.New(conf)
	c := &cache{
		log:      res.Logger(),
		stream:   hosting.StreamOf(res),
		prefix:   read.String("prefix"),
		patience: read.Duration("retries", "max_elapsed_time"),
		waits: wait.Backoff{
			First: read.Duration("retries", "initial_interval"), Longest: read.Duration("retries", "max_interval"), Jitter: 0.5,
		},
	}
	if c.patience == 0 {
		read.Failf("retries.max_elapsed_time must be above zero")
	}
	if read.String("default_ttl") != "" {
		c.defaultTTL = read.Duration("default_ttl")
	}
	kind := read.String("kind")
	opts, network, err := clientOptions(conf)
	if err := cmp.Or(read.Err(), err); err != nil {
		return nil, err
	}
	c.address = strings.Join(opts.Addrs, ",")
	c.client, err = newClient(kind, network, opts)
	return c, err
}

func newClient(kind, network string, opts *redis.UniversalOptions) (redis.UniversalClient, error) {
	switch {
	case (kind == "failover") != (opts.MasterName != ""):
		return nil, errors.New("`master` and `kind: failover` go together: set both or neither")
	case kind == "failover":
		return redis.NewFailoverClient(opts.Failover()), nil
	case kind == "cluster" && opts.DB != 0:
		return nil, errors.New("a cluster has only database 0: take the number off the end of url")
	case kind == "cluster":
		return redis.NewClusterClient(opts.Cluster()), nil
	case len(opts.Addrs) > 1:
		return nil, errors.New("url lists several servers: set kind to cluster or failover, or give one")
	default:
		simple := opts.Simple()
		simple.Network = network
		return redis.NewClient(simple), nil
	}
}

// urlSeparator is a comma before a scheme, so that a comma in a password is left alone.
var urlSeparator = regexp.MustCompile(`\s*,\s*([a-zA-Z]+://)`)

func clientOptions(conf *service.ParsedConfig) (opts *redis.UniversalOptions, network string, err error) {
	read := configread.New(conf)
	opts = &redis.UniversalOptions{
		MasterName: read.String("master"), ClientName: read.String("client_name"), ContextTimeoutEnabled: true,
		MaxRetries: -1, // retries are the cache's own, so that the retries field means what it says
	}
	tlsConfig, useTLS, err := conf.FieldTLSToggled("tls")
	read.Check(err, "tls")
	urls := read.String("url")
	if err := read.Err(); err != nil {
		return nil, "", err
	}
	for i, text := range strings.Split(urlSeparator.ReplaceAllString(strings.TrimSpace(urls), "\n$1"), "\n") {
		server, query, err := parseURL(text)
		if err != nil {
			return nil, "", err
		}
		opts.Addrs = append(opts.Addrs, server.Addr)
		useTLS = useTLS || server.TLSConfig != nil
		if i > 0 {
			continue
		}
		network, opts.DB, opts.Username, opts.Password = server.Network, server.DB, server.Username, server.Password
		opts.SentinelUsername, opts.SentinelPassword = query.Get("sentinel_username"), query.Get("sentinel_password")
		if len(query) == 0 && (server.Username == "" || server.Username == "default") {
			opts.SentinelPassword = server.Password
		}
	}
	if useTLS && tlsConfig == nil {
		tlsConfig = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	opts.TLSConfig = tlsConfig
	return opts, network, nil
}

// errBadURL quotes nothing, and the parsers' own errors are dropped, because any part of a broken URL may be password.
var errBadURL = errors.New("url must look like redis://[user:password@]host:port[/database], with special characters in the password " +
	"percent-encoded, a scheme on each of several URLs, and no options but sentinel_username and sentinel_password")

func parseURL(text string) (*redis.Options, url.Values, error) {
	if !strings.Contains(text, "://") {
		text = "redis://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Fragment != "" || strings.Contains(parsed.Host, ",") || parsed.Host+parsed.Path == "" {
		return nil, nil, errBadURL
	}
	query, err := url.ParseQuery(parsed.RawQuery)
	if err != nil {
		return nil, nil, errBadURL
	}
	for option := range query {
		if option != "sentinel_username" && option != "sentinel_password" {
			return nil, nil, errBadURL
		}
	}
	parsed.RawQuery = ""
	if parsed.Scheme == "tcp" {
		parsed.Scheme = "redis"
	}
	server, err := redis.ParseURL(parsed.String())
	if err != nil {
		return nil, nil, errBadURL
	}
	return server, query, nil
}
