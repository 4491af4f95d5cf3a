// Package version names the build.
package version

// Version and Date are set by the linker in release builds.
var (
	Version = "dev"
	Date    = "unknown"
)
