package rowlog

// Each visits the rows that are not gone, a chunk at a time and oldest first. It is for the time between two rounds,
// and changes nothing. The rows are valid during the call of visit.
func (l *Log) Each(floor int64, visit func(rows []Row) error) error {
	var rows []Row
	visitChunk := func(c *chunk) error {
		rows = rows[:0]
		for at := range uint32(c.rows) {
			if !c.gone(at, floor) {
				rows = append(rows, Row{c, at})
			}
		}
		if len(rows) == 0 {
			return nil
		}
		return visit(rows)
	}
	for _, c := range l.cold {
		if c.spent(floor) {
			continue
		}
		copied, err := l.excerpt(c, allRows(c), floor)
		if err == nil {
			err = visitChunk(copied)
		}
		if err != nil {
			return err
		}
	}
	for _, c := range l.hot.chunks {
		if c.spent(floor) {
			continue
		}
		if err := visitChunk(c); err != nil {
			return err
		}
	}
	return nil
}
