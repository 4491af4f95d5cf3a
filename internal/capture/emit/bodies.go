package emit

import (
	"context"
	"maps"
	"slices"

	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/shape"
)

// ShapeBodies rewrites the events that carry a row, each by its class. That can take requests, whose outages it waits out.
func ShapeBodies(ctx context.Context, shaper *shape.Shaper, monitor *health.Monitor, events []Event) error {
	byClass := map[string][]*Event{}
	for i := range events {
		byClass[events[i].Class] = append(byClass[events[i].Class], &events[i])
	}
	for _, class := range slices.Sorted(maps.Keys(byClass)) {
		if err := monitor.RetryDictionary(ctx, func() error { return shapeClass(ctx, shaper, class, byClass[class]) }); err != nil {
			return err
		}
	}
	return nil
}

func shapeClass(ctx context.Context, table *shape.Shaper, class string, events []*Event) error {
	shaper, err := table.ForClass(ctx, class)
	if err != nil {
		return err
	}
	rows := slices.DeleteFunc(slices.Clone(events), func(event *Event) bool { return event.Operation == OpDelete })
	if err := shapeRows(ctx, shaper, rows); err != nil || shaper == table {
		return err
	}
	for _, event := range events {
		event.Schema = shaper.Schema()
	}
	return nil
}

func shapeRows(ctx context.Context, shaper *shape.Shaper, rows []*Event) error {
	if len(rows) == 0 {
		return nil
	}
	bodies := make([][]byte, len(rows))
	for i, row := range rows {
		bodies[i] = row.Body
	}
	shaped, err := shaper.Shape(ctx, bodies)
	if err != nil {
		return err
	}
	for i, row := range rows {
		row.Body = shaped.Bodies[i]
		if shaped.Errs != nil {
			row.Err = shaped.Errs[i]
		}
	}
	return nil
}
