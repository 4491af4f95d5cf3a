package connection_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	basicLogin = "auth: {username: " + fake.Username + ", password: " + fake.Password + "}"
	oauthLogin = "auth: {type: oauth2, client_id: " + fake.ClientID + ", client_secret: " + fake.ClientSecret + "}"
)

func parsed(t *testing.T, format string, args ...any) *service.ParsedConfig {
	t.Helper()
	conf, err := service.NewConfigSpec().Fields(connection.Fields()...).ParseYAML(fmt.Sprintf(format, args...), nil)
	require.NoError(t, err)
	return conf
}

func connect(t *testing.T, format string, args ...any) *servicenow.Client {
	t.Helper()
	client, err := connection.NewClient(parsed(t, format, args...), service.MockResources())
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func read(t *testing.T, client *servicenow.Client) error {
	_, err := client.ListOnce(t.Context(), servicenow.ListRequest{Table: "sys_user", Limit: 1})
	return err
}

func serve(t *testing.T, in *fake.Instance) string {
	server := in.Serve()
	t.Cleanup(server.Close)
	return server.URL
}

func file(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}
