package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/snconnect/snconnect/internal/fake"
)

func TestVerifyReadsRecordsThroughASchemaRegistry(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"avro", "protobuf", "json_schema"} {
		t.Run(format, func(t *testing.T) {
			registry := srfake.New()
			t.Cleanup(registry.Close)
			r := newCommandRig(t, 30, commandPipeline{
				table: "deletes: tombstone, schema_mode: typed", kafka: verifyKeyed,
				processors: `{schema_registry_encode: {url: '` + registry.URL() + `', subject: rows, schema_metadata: schema, format: ` + format + `}}`,
			})
			assert.Equal(t, 30, r.verify(1).Tables[0].Counts["missing"])
			client, err := sr.NewClient(sr.URLs(registry.URL()))
			require.NoError(t, err)
			subjects, err := client.Subjects(t.Context())
			require.NoError(t, err)
			assert.Empty(t, subjects, "verify registers no schema")

			r.export()
			missing, stale, ghost := r.damage()
			table := r.verify(1).Tables[0]
			assert.Equal(t, [][]string{{missing}, {stale}, {ghost}}, [][]string{table.Missing, table.Stale, table.Ghost})
			r.verify(0, "--repair")
		})
	}
}

func TestVerifyComparesViewsAndTablesWithoutAStamp(t *testing.T) {
	r := newCommandRig(t, 5, commandPipeline{moreTables: "{name: u_joined, id_field: inc_sys_id, cursor_field: inc_sys_updated_on}, " +
		"{name: u_note, full_refresh_interval: 24h}, {name: u_note, alias: log, cursor_field: sys_created_on}",
		kafka: `topic: 'sn.${! @servicenow_alias }', key: '${! @servicenow_sys_id }'`,
	})
	r.instance.Define(fake.Table{Name: "u_note", NoUpdate: true, Columns: []fake.Column{{Name: "task"}, {Name: "text"}}})
	r.instance.DefineView(fake.View{Name: "u_joined", Tables: []fake.ViewTable{
		{Table: "incident", Prefix: "inc"}, {Table: "u_note", Prefix: "note", On: "task", Equals: "inc_sys_id"},
	}})
	var notes []string
	for i := range 15 {
		notes = append(notes, r.instance.Insert("u_note", fake.Row{"task": r.ids[i%5]}, fake.At(time.Now().Add(-time.Hour))))
	}
	r.export()
	r.verify(0)

	r.instance.Update("incident", r.ids[0], nil)
	r.instance.Update("u_note", notes[1], fake.Row{"text": "Edited"})
	r.instance.Delete("u_note", notes[2])
	tables := r.verify(1).Tables
	assert.Equal(t, []string{r.ids[0]}, tables[1].Stale)
	assert.Equal(t, [][]string{{notes[1]}, {notes[2]}}, [][]string{tables[2].Stale, tables[2].Ghost})
	assert.Equal(t, 14, tables[3].Counts["equal"])
	r.verify(0, "--repair")
}

func TestVerifyDoesNotLetADedupeHideALoss(t *testing.T) {
	r := newCommandRig(t, 5, commandPipeline{processors: `{dedupe: {cache: cursors, key: '${! @servicenow_sys_id }'}}`})
	r.export()
	r.produce(&kgo.Record{Key: []byte(r.ids[0])})
	assert.Equal(t, []string{r.ids[0]}, r.verify(1).Tables[0].Missing)
}
