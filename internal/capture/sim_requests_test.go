package capture_test

import "strings"

func isInbox(key string) bool { return strings.HasSuffix(key, ".requests") }

func isCheckpoint(key string) bool { return strings.HasSuffix(key, "_on") }
