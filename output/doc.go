// Package output registers the servicenow_table and servicenow_hermes outputs with Benthos. Import it for that effect.
package output
