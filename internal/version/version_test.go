package version

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnUnstampedBuildIsNamedByWhatGoRecorded(t *testing.T) {
	committed := []debug.BuildSetting{{Key: "vcs.time", Value: "2026-03-04T05:06:07Z"}}
	ours := debug.Module{Path: module, Version: "v1.2.3"}
	for want, build := range map[string]*debug.BuildInfo{
		"v1.2.3 2026-03-04T05:06:07Z": {Main: ours, Settings: committed},
		"v1.2.3 unknown":              {Main: debug.Module{Path: "example.com/own", Version: "v9.0.0"}, Deps: []*debug.Module{&ours}, Settings: committed},
		"dev unknown":                 {Main: debug.Module{Path: module, Version: "(devel)"}},
	} {
		version, date := recorded(build)
		assert.Equal(t, want, version+" "+date)
	}
}
