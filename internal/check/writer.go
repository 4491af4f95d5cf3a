package check

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/plugin/tableoutput"
	"github.com/snconnect/snconnect/internal/servicenow"
)

func (c *checker) writer(ctx context.Context, output pipeline.Component) {
	conf, client, err := c.parseWriter(output)
	if err != nil {
		c.add(Failed, "settings", output.String(), "%v", err)
		return
	}
	defer client.Close()
	for _, label := range []string{conf.SuccessOutput, conf.ErrorOutput} {
		if label != "" && !c.file.HasResource("output", label) {
			c.add(Failed, "settings", output.String(), "its reports go to %q, which is not under output_resources; add it there", label)
		}
	}
	if !c.login(ctx, output, client, conf.Writer.Tables[0]) {
		return
	}
	lookedUp := slices.Concat(conf.Writer.CorrelationQuery.Fields(), conf.Writer.CorrelationFields)
	for _, table := range conf.Writer.Tables {
		page, err := list(ctx, client, table, append([]string{"sys_id"}, lookedUp...)...)
		if !c.verdict("table", table, err, "can be read, which settles lost answers; the right to write cannot be tried without writing") {
			continue
		}
		definition := c.dictionary(ctx, client, table, "a misspelt field shows only in the report of a write")
		for n, field := range lookedUp {
			start, _, isDotWalk := strings.Cut(field, ".")
			defined := true
			if definition != nil {
				_, defined = definition.Columns[start]
			}
			switch {
			case slices.ContainsFunc(page.Rows, func(row servicenow.Row) bool { return row.Has(n + 1) }):
				c.add(OK, "fields", table, "%s can be read for look-ups", field)
			case !defined || (len(page.Rows) > 0 && !isDotWalk):
				c.add(Failed, "fields", table, "look-ups name %s, which does not exist or which the user may not read, and the instance would ignore that term; "+
					"correct correlation_field or correlation_query, or grant read access", field)
			case definition == nil || isDotWalk:
				c.add(Warning, "fields", table, "no row shows whether %s exists; if it is misspelt, look-ups fail", field)
			}
		}
	}
}

func (c *checker) parseWriter(output pipeline.Component) (conf tableoutput.Config, client *servicenow.Client, err error) {
	parsed, err := output.Parse(tableoutput.Spec())
	if err != nil {
		return conf, nil, err
	}
	conf, err = tableoutput.Parse(parsed)
	settings, warnings, connectionErr := connection.Parse(parsed)
	if err = errors.Join(err, connectionErr); err != nil {
		return conf, nil, err
	}
	c.warn("settings", output.String(), warnings)
	client, err = servicenow.New(settings)
	return conf, client, err
}
