package command

import (
	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
)

// surveyor tells the Kafka inputs whether a message may safely pass the processors twice. The engine shows it only the
// main config as it is at the start.
type surveyor struct {
	unseen    string
	resources []string
}

func (s *surveyor) noteFlags(c *cli.Context) {
	for _, level := range c.Lineage() {
		s.resources = append(s.resources, level.StringSlice("resources")...)
		switch {
		case level.Command != nil && level.Command.Name == "streams":
			s.unseen = "in streams mode"
		case level.Bool("watcher"):
			s.unseen = "under --watcher"
		case len(level.StringSlice("templates")) > 0:
			s.unseen = "under --templates"
		}
	}
}

func (s *surveyor) noteConfig(conf *service.ParsedConfig) {
	survey := kafkaio.Survey{Unseen: s.unseen}
	files, err := service.Globs(service.OSFS(), s.resources...)
	if err == nil {
		survey.Remembering, survey.Writer, err = pipeline.RememberingIn(conf, files)
	}
	if err != nil {
		survey.Unseen = "in files that could not be searched" // The error may quote a secret.
	}
	survey.Publish(conf.Resources())
}
