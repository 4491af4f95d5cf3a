//go:build contract

// Package contract checks what snconnect assumes of an instance: the fake, or a real one when SERVICENOW_URL is set.
package contract

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// reliance is what stops working if an assumption is false: everything, nothing, or the feature that it names.
type reliance string

const (
	required  reliance = "required"
	eitherWay reliance = "handled either way"
)

type assumption struct {
	name      string
	reliance  reliance
	statement string
	check     func(*trial)
}

// The queries come first, while only the sample bears the marker.
var assumptions = slices.Concat(queryAssumptions, valueAssumptions, clientAssumptions, changeAssumptions, writeAssumptions, batchAssumptions,
	cmdbAssumptions, feedAssumptions, attachmentAssumptions)

type verdict string

const (
	held        verdict = "held"
	broken      verdict = "BROKEN"      // a required assumption is false
	unavailable verdict = "UNAVAILABLE" // one feature cannot be used
	differs     verdict = "differs"     // and snconnect copes
	unknown     verdict = "UNKNOWN"     // an outage got in the way
)

type finding struct {
	assumption
	verdict verdict
	why     string
}

func (a assumption) try(s *sample) finding {
	t := &trial{sample: s}
	a.check(t)
	switch {
	case t.failure == nil:
		return finding{a, held, ""}
	case s.ctx.Err() != nil, isOutage(t.failure):
		return finding{a, unknown, t.failure.Error()}
	case a.reliance == required:
		return finding{a, broken, t.failure.Error()}
	case a.reliance == eitherWay:
		return finding{a, differs, t.failure.Error()}
	default:
		return finding{a, unavailable, t.failure.Error()}
	}
}

// isOutage leaves out malformed answers, which are what a false assumption about their form looks like.
func isOutage(err error) bool {
	kind := servicenow.KindOf(err)
	return kind == servicenow.KindCredentials || (servicenow.IsTransient(err) && kind != servicenow.KindMalformed)
}

// examine makes the sample, tries every assumption and removes what it made, even when ctx ends first.
func examine(ctx context.Context, s *sample) (findings []finding, err error) {
	s.ctx = ctx
	defer func() {
		if leftover := s.remove(); leftover != nil && err != nil {
			err = fmt.Errorf("%w; also %w", err, leftover)
		} else if leftover != nil {
			err = leftover
		}
	}()
	if err := s.populate(); err != nil {
		return nil, fmt.Errorf("cannot make and read back sample records in %s: %w", s.table, err)
	}
	for _, a := range assumptions {
		findings = append(findings, a.try(s))
	}
	return findings, nil
}

func TestInstanceKeepsTheContract(t *testing.T) {
	environment, isReal := os.Getenv, os.Getenv("SERVICENOW_URL") != ""
	if !isReal {
		in := fake.New(fake.Options{})
		in.DefineHRFeed()
		server := in.Serve()
		defer server.Close()
		settings := map[string]string{"SERVICENOW_URL": server.URL, "SERVICENOW_USERNAME": fake.Username, "SERVICENOW_PASSWORD": fake.Password}
		settings["SERVICENOW_CONTRACT_STAGING"] = fakeStaging
		environment = func(name string) string { return settings[name] }
	}
	s := newSample(clientFrom(t, environment), cmp.Or(environment("SERVICENOW_CONTRACT_TABLE"), "incident"))
	s.staging = environment("SERVICENOW_CONTRACT_STAGING")
	if extra := environment("SERVICENOW_CONTRACT_FIELDS"); extra != "" {
		require.NoError(t, json.Unmarshal([]byte(extra), &s.extra), `SERVICENOW_CONTRACT_FIELDS must be a JSON object of strings, such as {"category":"software"}`)
	}
	target := "the fake instance (set SERVICENOW_URL for a real one)"
	if isReal {
		target = s.client.Host()
	}
	fmt.Printf("Checking %s with records in %s whose correlation_id is %s.\n\n", target, s.table, s.marker)

	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	findings, err := examine(ctx, s)
	assert.NoError(t, err)
	counts := report(findings)
	assert.Zero(t, counts[broken], "assumptions that snconnect depends on are false")
	assert.Zero(t, counts[unknown], "some assumptions could not be tried; run the test again")
	if !isReal {
		assert.Equal(t, len(assumptions), counts[held], "the fake's defaults are the expected behaviour")
	}
}

func report(findings []finding) map[verdict]int {
	counts := map[verdict]int{}
	for _, f := range findings {
		counts[f.verdict]++
		need := string(f.reliance)
		if f.reliance != required && f.reliance != eitherWay {
			need = "for " + need
		}
		fmt.Printf("%-11s %-17s %s (%s)\n", f.verdict, f.name, f.statement, need)
		if f.why != "" {
			fmt.Printf("%30s%s\n", "", f.why)
		}
	}
	fmt.Printf("\n%d held, %d differ harmlessly, %d limit a feature, %d broken, %d unknown.\n",
		counts[held], counts[differs], counts[unavailable], counts[broken], counts[unknown])
	return counts
}

// clientFrom goes through the pipeline's own config fields, so that every login works here as it does there.
func clientFrom(t *testing.T, environment func(string) string) *servicenow.Client {
	read := func(prefix, fields string) map[string]string {
		values := map[string]string{}
		for field := range strings.FieldsSeq(fields) {
			if value := environment(prefix + strings.ToUpper(field)); value != "" {
				values[field] = value
			}
		}
		return values
	}
	auth := read("SERVICENOW_", `username password password_file api_key api_key_file grant client_id client_secret client_secret_file
		token_url scope private_key_file private_key_password key_id issuer`)
	auth["type"] = cmp.Or(environment("SERVICENOW_AUTH_TYPE"), "basic")
	text, err := json.Marshal(map[string]any{
		"url": environment("SERVICENOW_URL"), "proxy_url": environment("SERVICENOW_PROXY_URL"), "auth": auth,
		"tls": map[string]any{
			"keystore":   read("SERVICENOW_KEYSTORE_", "path key_path password"),
			"truststore": read("SERVICENOW_TRUSTSTORE_", "path password"),
		},
	})
	require.NoError(t, err)
	conf, err := service.NewConfigSpec().Fields(connection.Fields()...).ParseYAML(string(text), nil)
	require.NoError(t, err)
	client, err := connection.NewClient(conf, service.MockResources())
	require.NoError(t, err, "the field auth.x comes from the variable SERVICENOW_X")
	t.Cleanup(client.Close)
	return client
}
