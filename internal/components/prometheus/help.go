package prometheus

import "cmp"

// helpTexts are kept here because Benthos gives a component no way to describe a metric.
var helpTexts = map[string]string{
	"servicenow_rows_total":               "Messages sent for a table's rows, by operation.",
	"servicenow_lag_seconds":              "How long ago the moment is up to which all of a table's changes are acknowledged.",
	"servicenow_poll_interval_seconds":    "A table's present interval, which a budget or max_poll_interval can lengthen.",
	"servicenow_oldest_unacked_seconds":   "How long a table's oldest message has waited for the output.",
	"servicenow_backfill_share":           "How much of a table's backfill is done, from 0 to 1.",
	"servicenow_table_assigned":           "1 when this process reads the table, 0 when another shard or replica does.",
	"servicenow_table_paused":             "1 when a table is stopped by snconnect pause.",
	"servicenow_table_parked":             "1 when a table is stopped by a failure that needs a person.",
	"servicenow_deletes_failing":          "1 while the delete audit cannot be read for a table.",
	"servicenow_delete_lag_seconds":       "How long ago the moment is up to which a table's deletes are acknowledged.",
	"servicenow_table_waiting_seconds":    "How long a table's oldest wait has lasted, by what it waits on.",
	"servicenow_table_failing":            "1 while a table waits out an outage.",
	"servicenow_checkpoint_failing":       "1 while a table's checkpoint cannot be saved.",
	"servicenow_late_rows_total":          "Rows that became visible behind the position already read.",
	"servicenow_duplicates_dropped_total": "Versions of rows that were read again and not sent.",
	"servicenow_rows_skipped_total":       "Rows left out under on_bad_row: skip.",

	"servicenow_stream_failed": "1 while a stream is stopped by a failure that needs a person.",

	"servicenow_requests_total":                       "Requests to the instance, by method and status; none means that no answer came.",
	"servicenow_request_latency_ns":                   "Time from sending a request to the end of its answer.",
	"servicenow_retries_total":                        "Requests to the instance that were repeated.",
	"servicenow_throttled_ms_total":                   "Milliseconds of pause that the instance imposed.",
	"servicenow_budget_requests_per_hour":             "The requests_per_hour in force; 0 when there is none.",
	"servicenow_budget_wait_ms_total":                 "Milliseconds that requests have waited for the budget, added up.",
	"servicenow_rate_limit_requests_per_hour":         "The instance's X-RateLimit-Limit for the user; 0 until it has sent one.",
	"servicenow_certificate_expiry_timestamp_seconds": "When the first certificate in tls.keystore or tls.truststore expires.",

	"servicenow_writes_total":                      "Messages with a verdict, by operation and outcome.",
	"servicenow_write_unknown_outcomes_total":      "Writes whose answer was lost, by how that was settled.",
	"servicenow_write_dropped_fields_total":        "Fields that a successful write did not store.",
	"servicenow_write_unresolved_references_total": "References that were rejected, dropped or sent dangling.",
	"servicenow_write_latency_ns":                  "Time from a message's turn to its verdict, retries included.",
	"servicenow_writes_in_flight":                  "Messages without a verdict yet.",
	"servicenow_writes_held":                       "Messages that have failed and will be tried again.",

	"servicenow_downloads_total": "Attachments that were downloaded or flagged, by outcome.",
	"servicenow_downloads_held":  "Downloads that have failed and will be tried again.",

	"servicenow_hermes_state":                                "1 for a replication's present state, 0 for the others.",
	"servicenow_hermes_messages_total":                       "Acknowledged messages to or from Hermes.",
	"servicenow_hermes_bytes_total":                          "Bytes in the keys, values and headers of acknowledged messages.",
	"servicenow_hermes_lag":                                  "Records not yet acknowledged, in this process's partitions.",
	"servicenow_hermes_lost_messages_total":                  "Records that expired unread.",
	"servicenow_hermes_error_since_timestamp_seconds":        "When the present trouble began; 0 when there is none.",
	"servicenow_hermes_last_error_timestamp_seconds":         "When an error was last seen, by reason.",
	"servicenow_hermes_certificate_expiry_timestamp_seconds": "When the first certificate in either store expires.",
	"kafka_lag": "Records of a topic that are left to consume, in this process's partitions.",

	"servicenow_replication_state":                         "1 for a replication's present state, 0 for the others.",
	"servicenow_replication_lag":                           "Records that a replication has yet to copy, in this process's partitions.",
	"servicenow_replication_messages_total":                "Messages that a replication has copied.",
	"servicenow_replication_bytes_total":                   "Bytes in the keys, values and headers that a replication has copied.",
	"servicenow_replication_error_since_timestamp_seconds": "When a replication's present trouble began; 0 when there is none.",
	"servicenow_replication_warnings":                      "How many warnings snconnect status has for a replication.",
}

// helpFor gives the fallback for the engine's metrics, and for those that a pipeline makes or renames.
func helpFor(name, fallback string) string { return cmp.Or(helpTexts[name], fallback) }
