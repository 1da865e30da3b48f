package rowlog

import "slices"

// compactionSlack is the garbage, in rows, that is never worth a compaction.
const compactionSlack = 64

// EndRound ends a round. It frees rows that are dead or whose expiry is below floor, whatever their
// key, and spills the oldest of the rest if memory is short.
func (l *Log) EndRound(floor int64) error {
	l.cold = slices.DeleteFunc(l.cold, func(c *chunk) bool {
		if c.spent(floor) {
			l.free(c)
		}
		return c.spent(floor)
	})
	l.spare, l.hot.freed = nil, floor
	for len(l.hot.chunks) > 0 && l.hot.chunks[0].spent(floor) {
		if c := l.hot.chunks[0]; c.fresh && cap(c.entries) >= chunkRows {
			l.spare = append(l.spare, c)
		}
		l.free(l.hot.chunks[0])
		l.hot.removeFirst()
	}
	for i := len(l.hot.chunks) - 1; i >= 0 && l.hot.chunks[i].fresh; i-- {
		l.hot.chunks[i].fresh = false
	}
	if l.needsCompaction(floor) {
		if err := l.compact(floor); err != nil {
			return err
		}
	}
	if err := l.fit(0); err != nil {
		return err
	}
	if l.hot.first+Ref(len(l.hot.chunks)) > maxChunks {
		l.reindex(l.hot.chunks)
	}
	l.report()
	return nil
}

// each visits the chunks in order of arrival.
func (l *Log) each(yield func(*chunk) bool) {
	for _, chunks := range [...][]*chunk{l.cold, l.hot.chunks} {
		for _, c := range chunks {
			if !yield(c) {
				return
			}
		}
	}
}

// needsCompaction reports whether half of the rows are dead, or may have expired in chunks that
// other rows keep alive. As that is a guess, it waits until the log has doubled. Either way a
// compaction copies no more rows than have come or gone since the last.
func (l *Log) needsCompaction(floor int64) bool {
	var rows, dead, doubtful int
	for c := range l.each {
		rows += c.rows
		switch {
		case c.spent(floor):
			dead += c.rows
		case c.earliest < floor:
			doubtful += c.live
			fallthrough
		default:
			dead += c.rows - c.live
		}
	}
	l.compacted = min(l.compacted, rows)
	return 2*dead > rows+compactionSlack || 2*(dead+doubtful) > rows && rows > 2*l.compacted+compactionSlack
}

// compact copies the live rows, in order, to new chunks.
func (l *Log) compact(floor int64) error {
	old := slices.Concat(l.cold, l.hot.chunks)
	var oldBytes int64
	for _, c := range old {
		oldBytes += c.memoryBytes()
	}
	l.cold, l.hot, l.compacted = nil, newTable(l.options), 0
	for i, c := range old {
		if !c.spent(floor) {
			if err := l.copyLive(c, floor); err != nil {
				return err
			}
		}
		l.free(c)
		old[i], oldBytes = nil, oldBytes-c.memoryBytes()
		if err := l.fit(oldBytes); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) copyLive(c *chunk, floor int64) (err error) {
	if c.entries == nil {
		c, err = l.excerpt(c, allRows(c), floor)
		if err != nil {
			return err
		}
	}
	for at := uint32(0); at < uint32(c.rows); {
		tail := l.tailWithRoom()
		first := tail.rows
		for ; at < uint32(c.rows) && !tail.full(); at++ {
			if row := (Row{c, at}); !c.gone(at, floor) {
				tail.addCopy(l.options, row.Record(), row.Key(), row.Expiry(), c.entries[at].mark)
				for key := range c.more {
					tail.addKey(key, c.more[key].hashes[at])
				}
			}
		}
		l.hot.linkChunk(tail, first)
		l.compacted += tail.rows - first
	}
	if n := len(l.hot.chunks); n > 0 && l.hot.chunks[n-1].rows == 0 {
		l.hot.chunks = l.hot.chunks[:n-1]
	}
	return nil
}

// tailWithRoom is tail without regard to time buckets, which rows taken one by one would cut too fine.
func (l *Log) tailWithRoom() *chunk {
	if n := len(l.hot.chunks); n == 0 || l.hot.chunks[n-1].full() {
		l.hot.add(newChunk())
	}
	return l.hot.chunks[len(l.hot.chunks)-1]
}

// reindex makes the given chunks the hot ones, numbered from the start.
func (l *Log) reindex(chunks []*chunk) {
	l.hot = newTable(l.options)
	for _, c := range chunks {
		l.hot.add(c)
		l.hot.linkChunk(c, 0)
	}
}

// fit spills if the log, with so many other bytes, holds more than it may. A log that has spilled
// takes half of its allowance, since memory then does more good making rounds longer. It spills a
// quarter more than it must, to pay for rebuilding the indexes.
func (l *Log) fit(other int64) error {
	memory, held := l.blocks.Memory(), l.hot.memoryBytes()
	memory.Set(held + other + l.coldBytes())
	allowed := memory.Allowance() - other
	if l.Spilled() {
		allowed /= 2
	}
	if len(l.hot.chunks) == 0 || held <= allowed && len(l.hot.chunks) < maxChunks/2 {
		return nil
	}
	keep := min(int(int64(len(l.hot.chunks))*max(allowed, 0)/held), maxChunks/2) * 3 / 4
	for len(l.hot.chunks) > keep {
		c := l.hot.chunks[0]
		if err := l.store(c, l.blocks.Spill); err != nil {
			return err
		}
		l.hot.removeFirst()
		l.cold = append(l.cold, &chunk{summary: c.summary, stored: c.stored, nextDue: c.nextDue})
	}
	l.hot.spans = spanIndexes{}
	for i := range l.hot.indexes {
		l.hot.indexes[i].shrink(l.hot.oldest())
	}
	for i := range l.hot.more {
		l.hot.more[i].shrink(l.hot.oldest())
	}
	memory.Set(l.hot.memoryBytes() + other + l.coldBytes())
	return nil
}

func (l *Log) report() {
	bytes, rows := l.blocks.Memory().Held(), 0
	for c := range l.each {
		rows += c.live
	}
	for _, c := range l.cold {
		bytes += int64(c.bytes + c.rows*l.options.rowOverhead())
	}
	l.blocks.Report(bytes, int64(rows), l.Spilled())
}
