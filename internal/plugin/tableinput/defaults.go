package tableinput

import (
	"encoding/json"

	"github.com/redpanda-data/benthos/v4/public/service"
)

const tableDefaults = "table_defaults"

func tableDefaultsField() *service.ConfigField {
	fields := sharedFields()
	for _, field := range fields {
		field.Description(code("For every entry of ~tables~ that does not set it."))
	}
	return service.NewObjectField(tableDefaults, fields...).
		Description(code("Settings that all entries of ~tables~ share. An entry that sets a field wins, even with its default value."))
}

// unset wraps a field's default. Benthos fills defaults in before we see the config, so only this tells a field that was
// left out from one that was set to its default. In the docs and the JSON schema it reads as the value itself.
type unset struct{ value any }

func (u unset) MarshalJSON() ([]byte, error) { return json.Marshal(u.value) }

func (u unset) MarshalYAML() (any, error) { return u.value, nil }

// applyDefaults gives each entry, in place, the value from table_defaults of every field that it does not set.
func applyDefaults(defaults *service.ParsedConfig, entries []*service.ParsedConfig) error {
	shared, err := fieldsOf(defaults)
	if err != nil {
		return err
	}
	for name, value := range shared {
		if fallback, isUnset := value.(unset); isUnset {
			shared[name] = fallback.value
		}
	}
	for _, entry := range entries {
		own, err := fieldsOf(entry)
		if err != nil {
			return err
		}
		for name, value := range shared {
			if _, isUnset := own[name].(unset); isUnset || !entry.Contains(name) {
				own[name] = value
			}
		}
	}
	return nil
}

func fieldsOf(object *service.ParsedConfig) (map[string]any, error) {
	value, err := object.FieldAny()
	fields, _ := value.(map[string]any)
	return fields, err
}
