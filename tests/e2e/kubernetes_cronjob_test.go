package e2e

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

// kubernetesPod is what a pod needs to find its pipeline and its variables.
type kubernetesPod struct {
	Containers []struct {
		Image   string
		Args    []string
		EnvFrom []struct {
			SecretRef struct{ Name string } `yaml:"secretRef"`
		} `yaml:"envFrom"`
		VolumeMounts []map[string]string `yaml:"volumeMounts"`
	}
	Volumes []struct {
		Name      string
		ConfigMap struct{ Name string } `yaml:"configMap"`
	}
}

type kubernetesWorkload struct {
	Spec struct {
		Template    struct{ Spec kubernetesPod }
		JobTemplate *kubernetesWorkload `yaml:"jobTemplate"`
	}
}

func kubernetesExample(t *testing.T, name string) []byte {
	content, err := os.ReadFile(harness.RepoPath(t, "examples", "kubernetes", name))
	require.NoError(t, err)
	return content
}

func TestKubernetesCronJobMendsTheTopicsOfTheRunningDeployment(t *testing.T) {
	t.Parallel()
	var deployment, cronJob kubernetesWorkload
	require.NoError(t, yaml.Unmarshal(kubernetesExample(t, "deployment.yaml"), &deployment))
	require.NoError(t, yaml.Unmarshal(kubernetesExample(t, "cronjob.yaml"), &cronJob))
	reading, verifying := deployment.Spec.Template.Spec, cronJob.Spec.JobTemplate.Spec.Template.Spec
	readerArgs, args := reading.Containers[0].Args, verifying.Containers[0].Args
	verifying.Containers[0].Args = readerArgs
	require.Equal(t, reading, verifying, "the two differ only in their arguments")

	instance, broker := fake.New(fake.Options{}), harness.FakeKafka(t)
	ids := instance.Seed("incident", fake.Seeding{Rows: 20})
	instance.Seed("change_request", fake.Seeding{Rows: 2})
	instance.Seed("cmdb_ci", fake.Seeding{Rows: 2})
	server := instance.Serve()
	t.Cleanup(server.Close)
	env := harness.Env{
		"SERVICENOW_URL": server.URL, "SERVICENOW_USERNAME": fake.Username, "SERVICENOW_PASSWORD": fake.Password,
		"KAFKA_BROKERS": broker.Seeds(), "KAFKA_TLS": "false", "KAFKA_SASL_MECHANISM": "none",
	}
	// In a pod of its own, the job has no reader's port to call.
	path := harness.WriteFile(t, "pipeline.yaml", "http: {enabled: false}\n"+string(kubernetesExample(t, "pipeline.yaml")))
	args[slices.Index(args, readerArgs[1])] = path
	reader := harness.Start(t, harness.Command{Args: []string{"run", path}, Env: env})
	for _, table := range []string{"incident", "change_request", "cmdb_ci"} {
		reader.WaitForLog("Table " + table + ": backfill complete")
	}

	instance.Update("incident", ids[0], fake.Row{"short_description": "Quiet"}, fake.Unstamped())
	assert.Contains(t, harness.MustRun(t, harness.Command{Args: args, Env: env}), "through the running reader")
	assert.Contains(t, harness.LatestByKey(broker.ReadAll(t, "servicenow.incident"))[ids[0]], "Quiet")
	assert.Zero(t, reader.Terminate())
}
