package scan

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEmptyPageProvesTheEndOnlyWithALowCount(t *testing.T) {
	for _, c := range []struct {
		page   page
		proves bool
	}{
		{page{count: 10, limit: 5, reach: 5}, false},
		{page{count: 10, limit: 11, reach: 11}, false},
		{page{count: 10, limit: 20, reach: 20}, true},
		{page{count: 10, limit: 20, reach: 8}, false},
		{page{count: -1, limit: 20, reach: 20}, false},
		{page{count: 10, limit: 5, reach: 5, offset: 10}, true},
	} {
		assert.Equal(t, c.proves, c.page.provesEnd(), "%+v", c.page)
	}
}
