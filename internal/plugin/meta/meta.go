// Package meta names the metadata that components put on messages. Pipelines depend on these names, so none may change.
package meta

// Set by the servicenow_table input. Its output's reports also set SysID.
const (
	Table     = "table"
	Operation = "operation"
	SysID     = "servicenow_sys_id"
	Alias     = "servicenow_alias"
	Class     = "servicenow_class"
	Instance  = "servicenow_instance"
	UpdatedOn = "servicenow_updated_on"
	UpdatedMs = "servicenow_updated_ms"
	ModCount  = "servicenow_mod_count"
	ResendID  = "servicenow_resend_id"
	Schema    = "schema"
)

// Set by the servicenow_attachment processor, which also sets ErrorClass.
const (
	AttachmentID = "servicenow_attachment_id"
	FileName     = "servicenow_file_name"
	SafeFileName = "servicenow_safe_file_name"
	ContentType  = "servicenow_content_type"
	SizeBytes    = "servicenow_size_bytes"
	Hash         = "servicenow_hash"
	ParentTable  = "servicenow_table_name"
	ParentID     = "servicenow_table_sys_id"
	ScanState    = "servicenow_scan_state"
)

// Set on the reports of a write.
const (
	Outcome    = "servicenow_outcome"
	ErrorClass = "servicenow_error_class"
)

// Set by the Kafka and Hermes inputs. The servicenow_table input also sets Tombstone.
const (
	KafkaPrefix        = "kafka_"
	KafkaKey           = "kafka_key"
	KafkaTopic         = "kafka_topic"
	KafkaPartition     = "kafka_partition"
	KafkaOffset        = "kafka_offset"
	KafkaTimestampUnix = "kafka_timestamp_unix"
	KafkaTimestampMs   = "kafka_timestamp_ms"
	KafkaLag           = "kafka_lag"
	Tombstone          = "kafka_tombstone_message"
)

// Set by the Hermes input.
const (
	HermesCluster = "hermes_cluster"
	HermesTopic   = "hermes_topic"
)

// SchemaID is set by schema_registry_decode.
const SchemaID = "schema_id"
