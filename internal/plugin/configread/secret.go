package configread

import (
	"errors"
	"fmt"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/userfile"
)

const (
	fileSuffix   = "_file"
	maxFileBytes = 64 << 10
)

// SecretFields returns the secret field called name, and name_file, which reads the same secret from a file.
func SecretFields(name, description string) []*service.ConfigField {
	return []*service.ConfigField{
		service.NewStringField(name).Description(description).Default("").Secret(),
		service.NewStringField(name + fileSuffix).Default("").Description(fmt.Sprintf(
			"A file of at most 64 KiB that holds `%s`. It is read at start-up, and under the `auth` of a ServiceNow "+
				"connection again after a refused login, so that rotating it needs no restart. Its byte order mark and final line "+
				"ending are dropped. Unlike an environment variable, it needs no quoting whatever the secret contains.", name)),
	}
}

// Secret reads a field of SecretFields or its file, and returns "" when neither is set. Errors never contain the secret.
func (r *Reader) Secret(path ...string) string {
	object, name := path[:len(path)-1], path[len(path)-1]
	twin := name + fileSuffix
	secret, file := r.secretText(object, name), r.secretText(object, twin)
	if file == "" {
		return secret
	}
	if secret != "" {
		r.Check(fmt.Errorf("both %s and %s are set; remove one", name, twin), object...)
		return ""
	}
	secret, err := readSecretFile(file)
	if err != nil {
		const remedy = "it takes the path of a file that holds the secret; the secret itself goes in"
		r.Check(fmt.Errorf("%s: %w (%s %s)", twin, err, remedy, name), object...)
	}
	return secret
}

// SecretMap reads a map whose values are secrets. Errors never contain one.
func (r *Reader) SecretMap(path ...string) map[string]string {
	quiet := New(r.conf)
	secrets := Field(quiet, (*service.ParsedConfig).FieldStringMap, path...)
	if quiet.Err() != nil {
		r.Check(errors.New("each value must be text; put it in single quotes"), path...)
	}
	return secrets
}

// secretText drops Benthos' error, which may quote the value.
func (r *Reader) secretText(object []string, name string) string {
	quiet := New(r.conf.Namespace(object...))
	text := quiet.String(name)
	if quiet.Err() != nil {
		r.Check(fmt.Errorf("%s must be text; put it in single quotes", name), object...)
	}
	return text
}

func readSecretFile(path string) (string, error) {
	data, err := userfile.Read(path, maxFileBytes)
	if err != nil {
		return "", err
	}
	text, err := userfile.Text(data)
	if err != nil {
		return "", err
	}
	// Spaces can be part of a password, so only line endings go.
	if text = strings.TrimRight(text, "\r\n"); text == "" {
		return "", errors.New("the file is empty")
	}
	return text, nil
}
