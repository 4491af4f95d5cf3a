//go:build integration

// Package integration tests the whole binary against real Kafka, Redis and other programs.
package integration

import (
	"testing"

	"github.com/snconnect/snconnect/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
