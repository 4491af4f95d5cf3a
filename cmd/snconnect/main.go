// Command snconnect moves data between ServiceNow and Kafka.
package main

import (
	"os"

	_ "github.com/snconnect/snconnect/input"
	"github.com/snconnect/snconnect/internal/command"
	_ "github.com/snconnect/snconnect/internal/components"
	_ "github.com/snconnect/snconnect/output"
)

func main() { os.Exit(command.Main()) }
