package migrate

import (
	"regexp"
	"strings"
	"testing"

	"github.com/redpanda-data/benthos/v4/public/bloblang"
	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/snconnect/snconnect/internal/yamltext"
)

// Every secret in the samples holds this word.
const secretMark = "SECRET-"

func assertNoSecret(t *testing.T, data []byte) {
	t.Helper()
	done, err := Translate(data, testOptions)
	printed := done.Pipeline + done.Summary
	if err != nil {
		printed = err.Error()
	}
	assert.NotContains(t, strings.ToUpper(printed), secretMark)
}

func TestSecretsAreNeverPrinted(t *testing.T) {
	for _, name := range sampleNames(t) {
		assertNoSecret(t, sampleBytes(t, name))
		assertNoSecret(t, sample(t, name, config{"made.up": "SECRET-1", "transforms.mask.replacement": "SECRET-2"}).json(t))
		// A file that is cut short is refused, or read as far as it goes.
		for data := sampleBytes(t, name); len(data) > 0; data = data[:max(0, len(data)-37)] {
			assertNoSecret(t, data)
		}
	}
	logins := []string{"https://u:SECRET-1@host", "https://SECRET-1:80/x@host", "https://host/?token=SECRET-1", "u:SECRET-1@host:9092"}
	for name, keys := range map[string][]string{
		"source-v2.json":              {"servicenow.url", "oauth2.token.url", "proxy.url", "kafka.endpoint"},
		"platform-sink.json":          {"value.converter.schema.registry.url", "reporter.bootstrap.servers"},
		"replicator-from-hermes.json": {"src.kafka.bootstrap.servers", "dest.kafka.bootstrap.servers"},
	} {
		for _, key := range keys {
			for _, login := range logins {
				assertNoSecret(t, sample(t, name, config{key: login}).json(t))
			}
		}
	}
	const key = "-----BEGIN PRIVATE KEY-----\nSECRET-1\n-----END PRIVATE KEY-----\n"
	assertNoSecret(t, sample(t, "cloud-source.json", config{"servicenow.ssl.keystorefile": "data:text/plain;base64,SECRET-1"}).json(t))
	assertNoSecret(t, sample(t, "replicator-from-hermes.json", config{
		"src.kafka.ssl.keystore.certificate.chain": key + "-----BEGIN CERTIFICATE-----\nbGVhZg==\n-----END CERTIFICATE-----",
		"dest.kafka.ssl.keystore.key":              key,
	}).json(t))
}

func TestALineOfASecretThatLostItsBackslashIsNamedByNumber(t *testing.T) {
	data := append([]byte("snow.tls.made.up=-----BEGIN\nSECRET-abc+/d==\nsecret-2.word\n"), sampleBytes(t, "snow-sink.properties")...)
	assertNoSecret(t, data)
	done, err := Translate(data, testOptions)
	require.NoError(t, err)
	assert.Contains(t, done.Summary, "line 2")
	assert.Contains(t, done.Summary, "line 3")
}

var awkwardTexts = []string{
	"${HOME}", "${{HOME}}", "${HOME:x}", `${! env("HOME") }`, `it's "so" \n`, "a\nlogger: {}\r# b", "a: b #c", "*x", "007", "no", "é😀\u2028\u0085\t.", "%s $",
}

// pastedIn is what the engine replaces before it parses a file.
var pastedIn = regexp.MustCompile(`\$\{\{?[\w.]+`)

func TestTextStaysTextInEveryKindOfLiteral(t *testing.T) {
	for _, awkward := range awkwardTexts {
		var parsed struct{ Text, Interpolated, Bloblang string }
		document := object{{"text", text(awkward)}, {"interpolated", expression(yamltext.Constant(awkward))}, {"bloblang", block("root = " + yamltext.Quoted(awkward))}}.String() +
			paragraphs("# ", []string{awkward})
		require.NotRegexp(t, pastedIn, document)
		decoder := yaml.NewDecoder(strings.NewReader(document))
		decoder.KnownFields(true)
		require.NoError(t, decoder.Decode(&parsed), document)
		assert.Equal(t, awkward, parsed.Text)

		interpolated, err := service.NewInterpolatedString(parsed.Interpolated)
		require.NoError(t, err)
		got, err := interpolated.TryString(service.NewMessage(nil))
		require.NoError(t, err)
		assert.Equal(t, awkward, got)

		executor, err := bloblang.Parse(parsed.Bloblang)
		require.NoError(t, err)
		value, err := executor.Query(nil)
		require.NoError(t, err)
		assert.Equal(t, awkward, value)
	}
}

func TestNoKeyOrValueCanAddAVariableOrASection(t *testing.T) {
	const awkward = "a'\"${HOME}\nlogger: {}\n#${! env(\"HOME\") }"
	for _, name := range sampleNames(t) {
		base := sample(t, name, config{awkward: "1"})
		for key, value := range base {
			base[key] = awkward
			if done, err := Translate(base.json(t), testOptions); err == nil {
				assert.NotContains(t, done.Pipeline, "${HOME", "%s: %s", name, key)
				assert.NotContains(t, done.Pipeline, "${! env", "%s: %s", name, key)
				assert.Equal(t, unset, done.at(t, "logger"), "%s: %s", name, key)
			}
			base[key] = value
		}
	}
}
