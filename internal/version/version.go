// Package version names the build.
package version

import "runtime/debug"

const (
	module      = "github.com/snconnect/snconnect"
	unstamped   = "dev"
	unknownDate = "unknown"
)

// Version and Date are set by the linker in release builds. Otherwise they are what Go recorded, as for `go install`.
var (
	Version = unstamped
	Date    = unknownDate
)

func init() {
	if build, ok := debug.ReadBuildInfo(); ok && Version == unstamped {
		Version, Date = recorded(build)
	}
}

// recorded finds this module, which in someone else's binary is a dependency.
func recorded(build *debug.BuildInfo) (version, date string) {
	version, date = unstamped, unknownDate
	for _, m := range append([]*debug.Module{&build.Main}, build.Deps...) {
		if m.Path == module && m.Version != "" && m.Version != "(devel)" {
			version = m.Version
		}
	}
	for _, setting := range build.Settings {
		if setting.Key == "vcs.time" && build.Main.Path == module {
			date = setting.Value
		}
	}
	return version, date
}
