package tableapi_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/fake"
)

func TestAStagingTableDrawsOneWarning(t *testing.T) {
	for _, dictionaryDenied := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			in := fake.New(fake.Options{})
			in.DefineHRFeed()
			if dictionaryDenied {
				in.SetAccess("sys_dictionary", func(a *fake.Access) { a.Denied = true })
			}
			r := newRig(t, in, fake.HRStaging)
			r.one("create", `{"u_employee_number":"1"}`)
			r.one("create", `{"u_employee_number":"2"}`)
			assert.Equal(t, 1, r.Warned("servicenow_import_set"))
		})
	}
}
