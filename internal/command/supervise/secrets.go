package supervise

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"path"

	"github.com/redpanda-data/benthos/v4/public/service"
	"gopkg.in/yaml.v3"
)

// scrubbedMark is what the engine's scrubber leaves of a secret.
const scrubbedMark = "!!!SECRET_SCRUBBED!!!"

// streamDescription is the answer to GET /streams/ID.
type streamDescription struct {
	Active     bool            `json:"active"`
	Uptime     float64         `json:"uptime"`
	UptimeText string          `json:"uptime_str"`
	Error      string          `json:"error,omitempty"`
	Config     json.RawMessage `json:"config"`
	// ConfigError says why Config is null.
	ConfigError string `json:"config_error,omitempty"`
}

// describeStream takes the secrets out of the engine's answer, which has the config as it was given, and adds any failure.
func (s *Supervisor) describeStream(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			next(w, r)
			return
		}
		answer := answerOf(next, r)
		if answer.Code != http.StatusOK {
			http.Error(w, string(bytes.TrimSpace(answer.Body.Bytes())), answer.Code)
			return
		}
		var stream streamDescription
		err := json.Unmarshal(answer.Body.Bytes(), &stream)
		if err == nil {
			stream.Config, err = scrub(stream.Config)
		}
		if err != nil { // It may quote the secret.
			stream.Config, stream.ConfigError = nil, "YAML does not read one of the secrets as text; put it in single quotes"
		}
		if failure := s.failureOf(path.Base(r.URL.Path)); failure != nil {
			stream.Error = failure.Message
		}
		writeJSON(w, http.StatusOK, stream)
	}
}

// scrub hides the fields that their components mark as secret, as `snconnect echo` does.
func scrub(config json.RawMessage) (json.RawMessage, error) {
	var given, scrubbed map[string]any
	if err := yaml.Unmarshal(config, &given); err != nil { // As JSON, whole numbers would become floats.
		return nil, err
	}
	marshaller := service.GlobalEnvironment().FullConfigSchema("", "").NewStreamConfigMarshaller().SetScrubSecrets(true)
	text, err := marshaller.AnyToYAML(maps.Clone(given))
	if err != nil {
		return nil, err
	}
	if err := yaml.Unmarshal([]byte(text), &scrubbed); err != nil {
		return nil, err
	}
	// The scrubber adds the defaults of a whole process, such as http.
	maps.DeleteFunc(scrubbed, func(section string, _ any) bool { return given[section] == nil })
	return json.Marshal(scrubbed)
}

// refuseScrubbed keeps a config that was read from the API and sent back from trying the mark as a password.
func refuseScrubbed(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		switch {
		case err != nil:
			http.Error(w, "Error: "+err.Error(), http.StatusBadRequest)
		case bytes.Contains(body, []byte(scrubbedMark)):
			http.Error(w, "Error: the config has "+scrubbedMark+" in place of a secret; put the secret back, "+
				"or change other fields with PATCH", http.StatusBadRequest)
		default:
			r.Body = io.NopCloser(bytes.NewReader(body))
			next(w, r)
		}
	}
}
