package health_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/capture/health"
)

func TestPublicHidesTheValuesOfEveryJoinedError(t *testing.T) {
	const sysID = "0123456789abcdef0123456789abcdef"
	table := func(alias, format, value string) error {
		return fmt.Errorf("table %s: %w", alias, health.Quoting(fmt.Errorf(format, value), value))
	}
	assert.Equal(t, "table a: row [hidden] is bad\ntable b: [hidden] is no stamp\n"+
		"table c: row "+sysID+" is bad", health.Public(errors.Join(
		table("a", "row %s is bad", "pat@example.com"), table("b", "%q is no stamp", "born 1990"),
		table("c", "row %s is bad", sysID))))
}
