package control

import (
	"fmt"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
)

// MaxIDs is how many ids one call of Resend takes. With more, call it again once Wait has returned.
const MaxIDs = 50 * checkpoint.MaxIDs

// split divides an ask into those that each fit one request, and checks them all.
func split(ask capture.Ask, table *capture.TableConfig) (asks []capture.Ask, err error) {
	if len(ask.IDs) > MaxIDs {
		return nil, fmt.Errorf("%d ids are above the limit of %d; send them in parts, or send the whole table", len(ask.IDs), MaxIDs)
	}
	part, size := ask, 0
	part.IDs = nil
	for _, id := range ask.IDs {
		bytes := checkpoint.IDBytes(id)
		if len(part.IDs) == checkpoint.MaxIDs || (size > 0 && size+bytes > checkpoint.MaxIDBytes) {
			asks = append(asks, part)
			part.IDs, size = nil, 0
		}
		part.IDs, size = append(part.IDs, id), size+bytes
	}
	if asks = append(asks, part); len(asks) > checkpoint.MaxResends {
		return nil, fmt.Errorf("these ids need %d requests, and %w", len(asks), checkpoint.ErrTooManyResends)
	}
	for _, part := range asks {
		selection, err := part.Selection()
		if err == nil {
			err = table.CheckResend(selection)
		}
		if err != nil {
			return nil, err
		}
	}
	return asks, nil
}
