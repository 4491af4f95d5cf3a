package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"gopkg.in/yaml.v3"

	"github.com/snconnect/snconnect/internal/fake"
	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/internal/fake/pki"
	"github.com/snconnect/snconnect/tests/harness"
)

// monitoringQuery is PromQL, and the legend or summary that shows its labels.
type monitoringQuery struct{ expr, caption string }

var (
	monitoringSeries = regexp.MustCompile(`(?m)^(\w+)(?:\{(.*)\})? \S+$`)
	monitoringLabels = []*regexp.Regexp{
		regexp.MustCompile(`(\w+)(?:=~?|!=)"`),
		regexp.MustCompile(`by \(([^)]*)\)`),
		regexp.MustCompile(`, (\w+)\)$`),
		regexp.MustCompile(`\$labels\.(\w+)`),
		regexp.MustCompile(`\{\{(\w+)\}\}`),
	}
	// What is left of a query without these is metric names.
	monitoringSyntax = regexp.MustCompile(`\{[^}]*\}|\[[^]]*\]|by \([^)]*\)|, \w+\)$|\b(?:sum|max|min|rate|increase|time|label_values|and|[\d.]+)\b`)
	monitoringWord   = regexp.MustCompile(`\w+`)
)

// check returns an error unless the page has every metric of the query, and those have every label that it uses.
func (q monitoringQuery) check(page string) error {
	labels := map[string]string{}
	for _, series := range monitoringSeries.FindAllStringSubmatch(page, -1) {
		labels[series[1]] += "," + series[2]
	}
	for _, metric := range monitoringWord.FindAllString(monitoringSyntax.ReplaceAllString(q.expr, " "), -1) {
		if labels[metric] == "" {
			return fmt.Errorf("%s is not exported, in %s", metric, q.expr)
		}
		for _, pattern := range monitoringLabels {
			for _, use := range slices.Concat(pattern.FindAllStringSubmatch(q.expr, -1), pattern.FindAllStringSubmatch(q.caption, -1)) {
				for _, label := range monitoringWord.FindAllString(use[1], -1) {
					addedByPrometheus := label == "job" || label == "instance"
					if !addedByPrometheus && !strings.Contains(labels[metric], ","+label+`="`) {
						return fmt.Errorf("%s has no label %s, in %s", metric, label, q.expr)
					}
				}
			}
		}
	}
	return nil
}

func monitoringRead(t *testing.T, path ...string) []byte {
	data, err := os.ReadFile(harness.RepoPath(t, path...))
	require.NoError(t, err)
	return data
}

func monitoringAlerts(t *testing.T) (queries []monitoringQuery) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Expr        string
				Annotations struct{ Summary string }
			}
		}
	}
	require.NoError(t, yaml.Unmarshal(monitoringRead(t, "examples", "monitoring", "alerts.yaml"), &file))
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			queries = append(queries, monitoringQuery{rule.Expr, rule.Annotations.Summary})
		}
	}
	require.NotEmpty(t, queries)
	return queries
}

func monitoringDashboard(t *testing.T) (queries []monitoringQuery) {
	var file struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	require.NoError(t, json.Unmarshal(monitoringRead(t, "examples", "monitoring", "dashboard.json"), &file))
	for _, panel := range file.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, monitoringQuery{target.Expr, target.LegendFormat})
		}
	}
	require.NotEmpty(t, queries)
	for _, variable := range file.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, monitoringQuery{expr: variable.Query})
		}
	}
	return queries
}

func monitoringDocs(t *testing.T) (queries []monitoringQuery) {
	for _, row := range regexp.MustCompile("(?m)^\\| `(servicenow_\\w+)` \\|").FindAllSubmatch(monitoringRead(t, "docs", "operations.md"), -1) {
		queries = append(queries, monitoringQuery{expr: string(row[1])})
	}
	require.NotEmpty(t, queries)
	return queries
}

func monitoringWithCertificate(t *testing.T, address string, expiry time.Time) *harness.Process {
	identity := pki.NewCA("root").Client("kafka", pki.ExpiresAt(expiry))
	return harness.StartPipeline(t, fmt.Sprintf(`
input:
  servicenow_table:
    url: %s
    auth: {username: %s, password: %s}
    tls: {keystore: {pem: %q, key_pem: %q}}
    tables: [{name: incident}]
    checkpoint_cache: cursors
output: {drop: {}}
cache_resources: [{label: cursors, memory: {}}]
`, address, fake.Username, fake.Password, identity.CertPEM(), identity.KeyPEM()), nil)
}

func TestMonitoringExamplesNameOnlyMetricsAndLabelsThatTheBinaryExports(t *testing.T) {
	hermes := newHermesRig(t, fakehermes.Options{})
	hermes.createOnHermes()
	hermes.createOnKafka()
	instance := fake.New(fake.Options{})
	instance.Seed("incident", fake.Seeding{Rows: 1})
	server := instance.Serve()
	t.Cleanup(server.Close)
	topic := hermes.kafka.NewTopic(t, 1)
	hermes.kafka.Produce(t, topic, kgo.StringRecord(`{"short_description":"Disk is nearly full"}`))
	env := harness.Env{
		"SERVICENOW_URL": server.URL, "SERVICENOW_USERNAME": fake.Username, "SERVICENOW_PASSWORD": fake.Password,
		"KAFKA_BROKERS": hermes.kafka.Seeds(), "KAFKA_TOPIC": topic,
	}
	expiry := time.Now().Add(100 * time.Hour).Truncate(time.Second)
	withCertificate := monitoringWithCertificate(t, server.URL, expiry)
	withoutCertificate := harness.StartPipelineFile(t, harness.RepoPath(t, "config", "servicenow-to-kafka.yaml"), env)
	pipelines := []*harness.Process{
		hermes.fromHermes(), withCertificate, withoutCertificate,
		harness.StartPipelineFile(t, harness.RepoPath(t, "config", "kafka-to-servicenow.yaml"), env),
	}

	queries := slices.Concat(monitoringAlerts(t), monitoringDashboard(t), monitoringDocs(t))
	var page string
	harness.EventuallyNoError(t, func() (err error) {
		page = ""
		for _, p := range pipelines {
			_, metrics := p.Get("/metrics")
			page += metrics
		}
		for _, query := range queries {
			err = errors.Join(err, query.check(page))
		}
		return err
	})

	const expiryMetric = "servicenow_certificate_expiry_timestamp_seconds"
	assert.Regexp(t, "(?m)^"+expiryMetric+`\{.*\} `+regexp.QuoteMeta(fmt.Sprint(float64(expiry.Unix())))+"$", page)
	_, plain := withoutCertificate.Get("/metrics")
	assert.NotContains(t, plain, expiryMetric, "a zero would fire the alert")

	assert.ErrorContains(t, monitoringQuery{expr: "rate(servicenow_row_total[5m]) > 0"}.check(page), "is not exported")
	assert.ErrorContains(t, monitoringQuery{expr: "sum by (alias) (servicenow_lag_seconds)"}.check(page), "has no label alias")
}
