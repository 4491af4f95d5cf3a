package command

import (
	"io"
	"os"
	"slices"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/version"
)

const (
	productName = "snconnect"
	tagline     = "Moves data between ServiceNow and Kafka"
	overview    = `Try it without an instance or a broker, then run a pipeline of your own:

  snconnect demo
  snconnect init --table incident > pipeline.yaml
  snconnect preview pipeline.yaml
  snconnect check pipeline.yaml
  snconnect run pipeline.yaml`

	telemetryFlagName = "disable-telemetry"
)

var defaultConfigPaths = []string{"/snconnect.yaml", "/etc/snconnect/config.yaml"}

// The engine's examples for `create` name components that this binary lacks.
var createExamples = strings.NewReplacer(
	"stdin/bloblang,awk/nats", "servicenow_table//kafka_franz",
	"file,http_server/protobuf/http_client", "kafka_franz/mapping/servicenow_table",
)

// branding puts our name and defaults on the engine.
func branding() []service.CLIOptFunc {
	// The engine has no option for its help text.
	printHelp := cli.HelpPrinter
	cli.HelpPrinter = func(w io.Writer, template string, subject any) {
		switch subject := subject.(type) {
		case *cli.App:
			subject.Usage, subject.Description = tagline, overview
			template = withCommandsByTask(template, subject)
		case *cli.Command:
			subject.Description = createExamples.Replace(subject.Description)
		}
		printHelp(w, template, subject)
	}
	return []service.CLIOptFunc{
		service.CLIOptSetBinaryName(productName),
		service.CLIOptSetProductName(productName),
		service.CLIOptSetVersion(version.Version, version.Date),
		service.CLIOptSetDefaultConfigPaths(defaultConfigPaths...),
		service.CLIOptSetMainSchemaFrom(pipelineSchema),
	}
}

func pipelineSchema() *service.ConfigSchema {
	schema := service.GlobalEnvironment().FullConfigSchema(version.Version, version.Date)
	schema.SetFieldDefault(pipeline.DefaultAddress(), "http", "address")
	schema.SetFieldDefault("/"+productName, "http", "root_path")
	schema.SetFieldDefault(map[string]any{"@service": productName}, "logger", "static_fields")
	return schema
}

// telemetryFlag documents a flag that engineArgs removes. It counts as always set because a flag's action is the only
// hook that runs before --help-autocomplete, whose text rpk shows in its own help.
func telemetryFlag() cli.Flag {
	return &cli.BoolFlag{
		Name:               telemetryFlagName,
		Usage:              "accepted for Redpanda's Helm chart; snconnect never sends telemetry",
		DisableDefaultText: true,
		HasBeenSet:         true,
		Action: func(c *cli.Context, _ bool) error {
			if c.Bool("help-autocomplete") {
				c.Command.Usage, c.Command.Description = tagline, overview
			}
			return nil
		},
	}
}

// engineArgs adapts the process's arguments for the engine.
func engineArgs(args []string) []string {
	// The flag parser stops at the first file name, and the Helm chart may put this flag after one.
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return name == "--"+telemetryFlagName
	})
	// Given nothing, the engine would wait to copy stdin to stdout.
	if len(args) == 1 && !slices.ContainsFunc(defaultConfigPaths, fileExists) {
		return append(args, "--help")
	}
	return args
}

func fileExists(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
