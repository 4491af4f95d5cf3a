package writeoutput

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/plugin/configread"
)

// Config holds ReportFields and PacingFields.
type Config struct {
	SuccessOutput, ErrorOutput string
	ReportRequestBody          bool
	MaxInFlight                int
	Policy                     apply.Policy
	// KeptElsewhere, if set, reports whether a message can be had again, so that a report which is too large may go without it.
	KeptElsewhere func(*service.Message) bool
}

// ReadConfig leaves any problem with the reader.
func ReadConfig(read *configread.Reader) Config {
	return Config{
		SuccessOutput: read.String("success_output"), ErrorOutput: read.String("error_output"),
		ReportRequestBody: read.Bool("report_request_body"), MaxInFlight: read.IntAtLeast(1, "max_in_flight"),
		Policy: apply.Policy{
			SettleTime:        read.Duration("settle_time"),
			OutageThreshold:   read.IntAtLeast(0, "outage_threshold"),
			OutageGracePeriod: read.Duration("outage_grace_period"),
		},
	}
}

// ReportFields say where reports go.
func ReportFields() []*service.ConfigField {
	return []*service.ConfigField{
		service.NewStringField("success_output").Default("").
			Description("The label of an output resource that gets a report of each write that succeeded. While it fails, the stream holds."),
		service.NewStringField("error_output").Default("").
			Description("The label of an output resource that gets a report of each message that failed, with the message in it. The message " +
				"is acknowledged once its report is. When unset it is nacked, and so are later messages for its record in the batch."),
		service.NewBoolField("report_request_body").Default(false).Advanced().
			Description("Put the body that was sent into each report."),
	}
}

// PacingFields say how much is written at once, and how long failures are waited out.
func PacingFields() []*service.ConfigField { return PacingFieldsFor(64) }

// PacingFieldsFor is PacingFields with another default for max_in_flight.
func PacingFieldsFor(maxInFlight int) []*service.ConfigField {
	defaults := apply.DefaultPolicy
	return []*service.ConfigField{
		service.NewOutputMaxInFlightField().Default(maxInFlight).
			Description("How many batches are written at once. The ServiceNow and Kafka inputs keep order at any value; other inputs need 1 for that."),
		service.NewDurationField("settle_time").Default(defaults.SettleTime.String()).Advanced().
			Description("How long a write whose answer was lost may take to run and become visible. After a timeout, a broken connection " +
				"or a gateway's error, the record's key waits this long before anything more is sent for it. Longer is safer; 60s covers the instance's default quota."),
		service.NewIntField("outage_threshold").Default(defaults.OutageThreshold).Advanced().
			Description("This many records in a row that draw an ACL refusal, or a server error, count as an outage and hold the stream. " +
				"`snconnect resume --reject-held` fails those that are held. 0 blames the record every time, which suits tables " +
				"whose ACLs refuse many rows but lets a lost role drain the stream."),
		service.NewDurationField("outage_grace_period").Default(defaults.OutageGracePeriod.String()).Advanced().
			Description("How long fewer such records than that are tried again before they fail. An ACL refusal fails sooner " +
				"once another write has succeeded."),
	}
}
