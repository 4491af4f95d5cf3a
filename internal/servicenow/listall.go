package servicenow

import "context"

// AssumedLimit is the least sysparm_limit that a gateway is taken to let through, until a page shows otherwise.
const AssumedLimit = 100

// ListAll reads every visible row of a small, quiet result, such as part of the dictionary, by offset. The query needs
// an order, and no two rows may have the same fields. If the instance cannot count them, an empty page is taken for the end.
func (c *Client) ListAll(ctx context.Context, req ListRequest) (rows []Row, hidden int, err error) {
	seen := map[string]bool{}
	ceiling, total, widest := req.Limit, -1, 0
	for countable := true; ; {
		req.Count = countable && total < 0
		page, err := c.listPage(ctx, &req)
		if err != nil {
			return nil, 0, err
		}
		total, widest, countable = max(total, page.Count), max(widest, len(page.Rows)), countable && !page.CountFailed
		before := len(rows)
		for _, row := range page.Rows {
			if !seen[string(row.JSON)] {
				seen[string(row.JSON)], rows = true, append(rows, row)
			}
		}
		// A short page may be a lowered limit rather than hidden rows, so a step is only as long as a page has been.
		step := widest
		if len(rows) == before {
			step = max(widest, AssumedLimit)
		}
		req.Offset += min(step, req.Limit)
		if (total >= 0 && req.Offset >= total) || (total < 0 && len(page.Rows) == 0) {
			return rows, max(0, total-len(rows)), nil
		}
		req.Limit = min(2*req.Limit, ceiling) // A cancellation may have been chance.
	}
}

func (c *Client) listPage(ctx context.Context, req *ListRequest) (page Page, err error) {
	err = c.Retry(ctx, func() error {
		page, err = c.ListShrinking(ctx, req, req.Halve)
		return err
	})
	return page, err
}
