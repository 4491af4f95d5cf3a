// Package config holds the ready-to-run pipelines, so that the demo runs the very files that users are given.
package config

import "embed"

// Files holds each pipeline under its file name.
//
//go:embed *.yaml
var Files embed.FS
