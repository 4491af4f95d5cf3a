package capture_test

import (
	"encoding/json"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/fake"
)

// The subclasses of u_item. Two of them have a column of one name, with different types.
const (
	servers  = "u_server"
	linux    = "u_linux"
	printers = "u_printer"
)

// withClasses runs test with a rig that reads u_item with subclass_fields.
func withClasses(t *testing.T, options fake.Options, test func(*rig)) {
	t.Helper()
	withRig(t, options, func(r *rig) {
		r.in.Define(fake.Table{Name: servers, Parent: items, Columns: []fake.Column{{Name: "os"}, {Name: "size", Type: "integer"}}})
		r.in.Define(fake.Table{Name: linux, Parent: servers, Columns: []fake.Column{{Name: "kernel"}}})
		r.in.Define(fake.Table{Name: printers, Parent: items, Columns: []fake.Column{{Name: "size"}, {Name: "color", Type: "boolean"}}})
		r.table().SubclassFields = true
		test(r)
	})
}

// watchServers makes the rig read u_server, and remove the rows that leave it.
func (r *rig) watchServers() {
	*r.table() = capture.TableConfig{Name: servers, Deletes: capture.DeletesTombstone, DeleteOnFilterExit: true}
}

func (r *rig) seedClasses(rowsEach int) {
	for _, class := range []string{items, servers, linux, printers} {
		r.in.Seed(class, fake.Seeding{Rows: rowsEach})
	}
}

// beforeFirstRead changes the instance between a listing and the first request to the table of a class.
func (r *rig) beforeFirstRead(class string, change func()) {
	var once sync.Once
	r.in.SetFaults(func(req fake.Request) fake.Fault {
		if req.Table == class {
			once.Do(change)
		}
		return fake.Fault{}
	})
}

func (r *rig) requestsTo(table string) int {
	return len(r.served(func(req fake.Request) bool { return req.Table == table }))
}

func (d delivered) row(t *testing.T) (row fake.Row) {
	require.NoError(t, json.Unmarshal(d.Body, &row))
	return row
}

// requireWhole checks that each event is its row as it is now, with exactly the columns of its class.
func (r *rig) requireWhole(events []delivered) {
	r.t.Helper()
	for _, event := range events {
		class := r.in.Get(items, event.ID)["sys_class_name"]
		require.Equal(r.t, class, event.Class)
		require.Equal(r.t, r.in.Get(class, event.ID), event.row(r.t))
	}
}

// classSummary gives "operation class" for each event.
func classSummary(events []delivered) []string {
	lines := []string{}
	for _, event := range events {
		lines = append(lines, string(event.Operation)+" "+event.Class)
	}
	return lines
}
