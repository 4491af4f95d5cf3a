// Package e2e tests the whole binary against the fake instance and an in-process broker.
package e2e

import (
	"testing"

	"github.com/snconnect/snconnect/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
