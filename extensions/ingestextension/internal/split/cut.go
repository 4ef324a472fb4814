package split

// part is a message with those of its children that are in the current piece. A span is all own.
type part struct {
	own      []byte
	children []*part
}

type cutter struct {
	format    Format
	maxWeight int
	emit      func(piece []byte, weight int) error

	// path leads to the message being visited, and open to the last leaf of the piece.
	path, open [spanLevel + 1]*part
	weight     int
	piece      []byte
}

// Cut passes on a request that Weigh has accepted, in order, as requests of at most maxWeight or of one span.
// A piece is valid until emit returns.
func Cut(format Format, request []byte, maxWeight int, emit func(piece []byte, weight int) error) error {
	c := cutter{format: format, maxWeight: maxWeight, emit: emit}
	if err := c.visit(request, requestLevel, size{}); err != nil {
		return err
	}
	return c.flush()
}

func (c *cutter) visit(message []byte, at level, above size) error {
	fields, own := c.format.own(message, at)
	c.path[at] = &part{own: fields}
	total, isLeaf := above.plus(own), true
	if at < spanLevel {
		if err := c.format.children(message, at, func(child []byte) error {
			isLeaf = false
			return c.visit(child, at+1, total)
		}); err != nil {
			return err
		}
	}
	if !isLeaf {
		return nil
	}
	return c.addLeaf(at, spanWeight+total.weight())
}

func (c *cutter) addLeaf(at level, weight int) error {
	if c.weight > 0 && c.weight+weight > c.maxWeight {
		if err := c.flush(); err != nil {
			return err
		}
	}
	for i, p := range c.path[:at+1] {
		if c.open[i] != p && i > 0 {
			c.open[i-1].children = append(c.open[i-1].children, p)
		}
		c.open[i] = p
	}
	c.weight += weight
	return nil
}

func (c *cutter) flush() error {
	c.piece = c.format.appendPart(c.piece[:0], c.open[requestLevel], requestLevel)
	err := c.emit(c.piece, c.weight)
	for _, p := range c.open {
		if p != nil {
			p.children = nil
		}
	}
	clear(c.open[:])
	c.weight = 0
	return err
}
