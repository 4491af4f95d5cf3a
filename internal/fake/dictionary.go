package fake

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
)

// describeSchema adds the rows that t lacks, if it is one of the tables that describe the others.
func (in *Instance) describeSchema(t *table) {
	switch t.Name {
	case "sys_db_object":
		in.defineAllBuiltIn()
		for _, class := range in.defined {
			if !class.listed {
				class.listed = true
				row := Row{"name": class.Name, "label": label(class.Name)}
				if class.parent != nil {
					row["super_class"] = stableID(t.Name, class.parent.Name)
				}
				in.addFixture(t, class.Name, row)
			}
		}
	case "sys_dictionary", "sys_dictionary_override":
		in.defineAllBuiltIn()
		for _, class := range in.defined {
			in.describeColumns(class)
		}
	case "sys_table_rotation":
		in.defineAllBuiltIn()
		for _, class := range in.defined {
			if class.Shards > 0 && t.find(stableID(t.Name, class.Name)) == nil {
				in.addFixture(t, class.Name, Row{
					"name": class.Name, "type": "rotation", "rotations": strconv.Itoa(class.Shards), "duration": "1970-01-02 00:00:00",
				})
			}
		}
	}
}

func (in *Instance) describeColumns(t *table) {
	if t.described > len(t.own) {
		return
	}
	dictionary := in.tables["sys_dictionary"]
	if t.described == 0 {
		own := Row{"name": t.Name, "internal_type": "collection", "active": "true"}
		if t.NoAuditDelete {
			own["attributes"] = "no_audit_delete=true"
		}
		in.addFixture(dictionary, t.Name, own)
		t.described++
	}
	for _, c := range t.own[t.described-1:] {
		key := t.Name + "." + c.Name
		in.addFixture(dictionary, key, Row{
			"name": t.Name, "element": c.Name, "column_label": label(c.Name), "internal_type": c.Type, "active": "true",
			"reference": c.Reference, "max_length": strconv.Itoa(cmp.Or(c.MaxLength, 4000)), "default_value": c.Default,
			"read_only": strconv.FormatBool(c.ReadOnly),
		})
		if t.parent != nil && t.parent.byName[c.Name] != nil {
			in.addFixture(in.tables["sys_dictionary_override"], key, Row{
				"name": t.Name, "base_table": t.parent.Name, "element": c.Name, "default_value": c.Default,
				"default_value_override": "true", "read_only": strconv.FormatBool(c.ReadOnly), "read_only_override": "true",
			})
		}
	}
	t.described = len(t.own) + 1
}

const fixtureStamp = "1999-01-01 00:00:00" // before the epoch of virtual time

// addFixture adds a row that has always been there. Its id comes from key, so making it draws no random number.
func (in *Instance) addFixture(t *table, key string, values Row) {
	values["sys_id"] = stableID(t.Name, key)
	replace(t.find(values["sys_id"]), in.newRecord(t, values, change{stamp: fixtureStamp}))
}

func stableID(table, key string) string {
	sum := sha256.Sum256([]byte(table + "/" + key))
	return hex.EncodeToString(sum[:16])
}

func label(name string) string {
	if name == "" {
		return ""
	}
	return strings.ToUpper(name[:1]) + strings.ReplaceAll(name[1:], "_", " ")
}
