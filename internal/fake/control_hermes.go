package fake

// Hermes is what Control needs of the fake in package hermes. Its clusters are numbered 1 and 2.
type Hermes interface {
	Near() int
	FailOver()
	SetDown(cluster int, down bool)
}

// SteerHermes adds the endpoints under /fake/hermes. Each answers with the cluster that now takes writes.
func (c *Control) SteerHermes(h Hermes) {
	near := func() map[string]int { return map[string]int{"near": h.Near()} }
	c.handle("GET /fake/hermes", func(*controlParams) action { return near })
	c.handle("POST /fake/hermes/failover", func(*controlParams) action {
		return func() map[string]int {
			h.FailOver()
			return near()
		}
	})
	for verb, down := range map[string]bool{"stop": true, "start": false} {
		c.handle("POST /fake/hermes/"+verb, func(p *controlParams) action {
			cluster := map[string]int{"1": 1, "2": 2}[p.take("cluster", "")]
			if cluster == 0 {
				p.fail("cluster must be 1 or 2")
			}
			return func() map[string]int {
				h.SetDown(cluster, down)
				return near()
			}
		})
	}
}
