//go:build integration

package integration

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
)

// Each record is a server, its own tomcat, and one of a few clusters, which are in both partitions. The
// instance creates a CI twice if two calls race. CRASH_CIS sets the size.
func TestCIsAreCreatedOnceThroughLostAnswersAndKills(t *testing.T) {
	t.Parallel()
	cis, err := strconv.Atoi(cmp.Or(os.Getenv("CRASH_CIS"), "6000"))
	require.NoError(t, err)
	const clusters = 25
	hosts := make([]*kgo.Record, cis/2)
	for n := range hosts {
		hosts[n] = kgo.StringRecord(fmt.Sprintf(`{"items":[
			{"className":"cmdb_ci_appl","values":{"name":"tomcat"}},
			{"className":"cmdb_ci_linux_server","values":{"name":"web%d","cpu_count":4},"sys_object_source_info":{"source_native_key":%[1]d}},
			{"className":"cmdb_ci_cluster","values":{"name":"cluster%d"}}],
			"relations":[{"parent":0,"child":1,"type":"Runs on::Runs"},{"parent":2,"child":1,"type":"Members::Member of"}]}`, n, n%clusters))
	}
	instance := fake.New(fake.Options{CountersOnly: true, Settings: fake.Settings{
		Identify: fake.IdentifySettings{Racing: true, NumbersFail: true, Reversed: true},
		Latency:  fake.Latency{PerRequest: 50 * time.Millisecond, PerWrite: time.Millisecond},
	}})
	crashRun{
		instance: instance, output: "servicenow_cmdb", settings: []string{"data_source=ServiceNow", "settle_time=1s"}, records: hosts,
		progress: func() int { return instance.Count("cmdb_ci_appl") }, total: len(hosts),
	}.run(t)

	names := map[string]string{}
	for _, ci := range instance.Visible("cmdb_ci", "") {
		names[ci.ID()] = ci.Get("name")
	}
	links := map[string]bool{}
	for _, link := range instance.Visible("cmdb_rel_ci", "") {
		links[names[link.Get("parent")]+">"+names[link.Get("child")]] = true
	}
	assert.Equal(t, 2*len(hosts)+clusters, len(names))
	assert.Equal(t, 2*len(hosts), instance.Count("cmdb_rel_ci"))
	for n := range hosts {
		require.True(t, links[fmt.Sprint("tomcat>web", n)] && links[fmt.Sprintf("cluster%d>web%d", n%clusters, n)], "web%d", n)
	}
}
