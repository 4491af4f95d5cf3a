package configread_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/plugin/configread"
)

func read(t *testing.T, yaml string) (string, error) {
	t.Helper()
	conf, err := service.NewConfigSpec().Fields(configread.SecretFields("token", "A token.")...).ParseYAML(yaml, nil)
	require.NoError(t, err)
	reader := configread.New(conf)
	secret := reader.Secret("token")
	return secret, reader.Err()
}

func inFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return fmt.Sprintf("token_file: %q", path)
}

func TestSecretIsReadAsPeopleSaveIt(t *testing.T) {
	for yaml, want := range map[string]string{
		"{}":                        "",
		"token: '007'":              "007",
		inFile(t, " pä ss \n"):      " pä ss ",
		inFile(t, "\ufeffpäss\r\n"): "päss",
		inFile(t, "two\nlines\n"):   "two\nlines",
		inFile(t, "\xff\xfe\xe4\x00\r\x00\n\x00"): "ä",
	} {
		got, err := read(t, yaml)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestErrorsNameTheCauseButNeverTheSecret(t *testing.T) {
	for yaml, says := range map[string]string{
		"token: hunter2\n" + inFile(t, "hunter2"):    "both token and token_file",
		"token_file: hunter2":                        "the secret itself goes in token",
		inFile(t, "\n"):                              "empty",
		inFile(t, "hunter2\x00"):                     "save it as UTF-8",
		inFile(t, strings.Repeat("hunter2", 10_000)): "limit of 64 KiB",
	} {
		_, err := read(t, yaml)
		require.ErrorContains(t, err, says)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
