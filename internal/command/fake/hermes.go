package fake

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/internal/yamltext"
)

// The way that records take in the files that --hermes writes.
const outboundTopic, hermesTopic, inboundTopic = "to-servicenow", "sn_streamconnect.echo", "from-servicenow"

const replicationsFile, envFile = "replications.yaml", "hermes.env"

//go:embed replications.yaml
var replicationsTemplate string

// servedHermes is a fake Hermes with a directory of the files that lead to it.
type servedHermes struct {
	*hermes.Hermes
	dir     string
	brokers string
}

func startHermes(dir string, broker *kfake.Cluster) (*servedHermes, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	started, err := hermes.Start(hermes.Options{SyncTopics: true})
	if err != nil {
		return nil, err
	}
	h := &servedHermes{Hermes: started, dir: absolute, brokers: broker.ListenAddrs()[0]}
	if err := errors.Join(
		broker.CreateTopic(outboundTopic, partitions, nil),
		h.CreateTopic(hermesTopic, partitions),
		broker.CreateTopic(inboundTopic, partitions, map[string]string{"max.message.bytes": maxMessageBytes}),
		h.writeFiles(),
	); err != nil {
		h.Close()
		return nil, fmt.Errorf("--hermes %s: %w", dir, err)
	}
	return h, nil
}

func (h *servedHermes) writeFiles() error {
	variables := h.Variables(h.dir)
	variables["KAFKA_BROKERS"], variables["KAFKA_TOPICS"], variables["HERMES_TOPICS"] = h.brokers, outboundTopic, hermesTopic
	variables["TOPIC_MAP"] = fmt.Sprintf("%s: %s, %[2]s: %s", outboundTopic, hermesTopic, inboundTopic)

	var replications, env bytes.Buffer
	scalars := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		scalars[name] = yamltext.Scalar(variables[name])
		fmt.Fprintf(&env, "%s=%q\n", name, variables[name])
	}
	if err := template.Must(template.New(replicationsFile).Parse(replicationsTemplate)).Execute(&replications, scalars); err != nil {
		return err
	}
	files := h.Stores()
	files[replicationsFile], files[envFile] = replications.Bytes(), env.Bytes()
	return writeOwnFiles(h.dir, files)
}

func (h *servedHermes) printVariables(out io.Writer) {
	variables := h.Variables(h.dir)
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		fmt.Fprintf(out, "%s=%s\n", name, variables[name])
	}
}

// printNextSteps takes the command that reaches the control endpoints, without its path.
func (h *servedHermes) printNextSteps(out io.Writer, curl string) {
	replications, env := shellWord(filepath.Join(h.dir, replicationsFile)), shellWord(filepath.Join(h.dir, envFile))
	fmt.Fprintf(out, `# Copy the topic %s through Hermes to %s:
#   snconnect replicate %s
# or with the plain pipelines, each in a terminal of its own:
#   snconnect run --env-file %s config/kafka-to-hermes.yaml
#   snconnect run --env-file %[4]s --set http.enabled=false config/hermes-to-kafka.yaml
# Send a record and see it come back:
#   echo hello | kcat -b %s -P -t %[1]s && kcat -b %[5]s -C -t %[2]s
# Fail over to Hermes' other cluster, and the same again to fail back:
#   %[6]s/fake/hermes/failover
`, outboundTopic, inboundTopic, replications, env, h.brokers, curl)
}

var plainPath = regexp.MustCompile(`^[\w./-]+$`)

func shellWord(path string) string {
	if plainPath.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
