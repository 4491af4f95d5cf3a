package apply

// shrinkage is how much smaller a message's next call is, after one that a bad request may have spoilt.
const shrinkage = 8

// company is how many requests may share a message's call. It shrinks as its calls fail, until a bad request fails alone.
type company struct {
	// most is at least 1. last is how many shared the latest call.
	most, last int
	regroups   bool
	failures   int
}

// failed takes a server failure, which the message may have caused.
func (c *company) failed() {
	if c.regroups {
		c.unserviced(false)
	} else {
		c.most = 1
	}
}

// unserviced takes a call that gave no verdict. The first is put down to bad luck, unless it was spoilt by a request.
func (c *company) unserviced(spoilt bool) {
	c.failures++
	switch {
	case c.failures == 1 && !spoilt:
	case c.regroups:
		c.most = max(1, c.last/shrinkage)
	default:
		c.most = 1
	}
}
