// Package input registers the servicenow_table and servicenow_hermes inputs with Benthos. Import it for that effect.
package input
