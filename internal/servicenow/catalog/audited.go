package catalog

import (
	"context"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// The defaults of glide.ui.audit_deleted_tables, and those of glide.db.audit.ignore.delete that ServiceNow documents.
// Few users may read the properties themselves.
var (
	auditedSystemTables = []string{
		"sys_user", "sys_user_group", "sys_user_role", "sys_user_has_role", "sys_user_grmember", "sys_group_has_role",
		"sys_security_acl_role",
	}
	ignoredDeletes = []string{"cmdb_software_instance", "cmdb_sam_sw_install", "sc_cart"}
)

// WhyUnaudited says why a table's deletes are likely to leave no row in sys_audit_delete, or returns "" if nothing
// suggests that. It makes at most one request.
func WhyUnaudited(ctx context.Context, client *servicenow.Client, table string) (string, error) {
	switch {
	case strings.HasPrefix(table, "sys_") && !slices.Contains(auditedSystemTables, table):
		return "deletes from a sys_ table are not audited unless glide.ui.audit_deleted_tables lists it, which by default it does not", nil
	case slices.Contains(ignoredDeletes, table):
		return "by default glide.db.audit.ignore.delete lists the table, so its deletes are not audited", nil
	}
	if err := servicenow.CheckTableName(table); err != nil {
		return "", err
	}
	// The table's own entry is the one without an element.
	keys := []string{"name", "element", "attributes"}
	page, err := listIfAllowed(ctx, client, servicenow.ListRequest{
		Table: "sys_dictionary", Query: "name=" + table + "^elementISEMPTY", Fields: keys, Keys: keys,
	})
	for _, row := range page.Rows {
		attributes := strings.Split(strings.ReplaceAll(row.Keys[2], " ", ""), ",")
		if row.Keys[0] == table && row.Keys[1] == "" &&
			(slices.Contains(attributes, "no_audit_delete") || slices.Contains(attributes, "no_audit_delete=true")) {
			return "the table has the attribute no_audit_delete, so its deletes are not audited", nil
		}
	}
	return "", err
}
