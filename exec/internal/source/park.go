package source

// An open file costs a goroutine, a descriptor and up to a megabyte or two of buffers. To read any number
// of files in bounded memory, the merge parks some: it closes them, and opens them again at their offsets.

const (
	// manyFiles is the number of finite files past which each is parked until its first row's turn comes.
	manyFiles = 4
	// memoryPerOpenFile is the part of the memory limit that allows for one open live file.
	memoryPerOpenFile = 4 << 20
	// A chunk of up to smallChunkBytes is cheap to read again. memoryPerSmallChunk is the part of the
	// memory limit that allows for keeping one.
	smallChunkBytes     = 16 << 10
	memoryPerSmallChunk = 128 << 10
)

func (m *Merge) openFileLimit() int { return int(m.sources.Memory.Limit() / memoryPerOpenFile) }

// tooManyFiles reports whether p is a file that can be parked, while more are open than memory allows for.
func (m *Merge) tooManyFiles(p *partition) bool {
	return p.stream.canPark() && len(m.sources.openInputs) > m.openFileLimit()
}

func (s *stream) canPark() bool { return s.traits.Files && !s.traits.Volatile && !s.traits.Reloads }

// parkUntilItsTurn is for a file whose first row has just come into view.
func (m *Merge) parkUntilItsTurn(p *partition) {
	s := p.stream
	if s.canPark() && !s.traits.Endless && len(s.partitions) > manyFiles || m.tooManyFiles(p) {
		p.park()
	}
}

// parkIfSmall is for a file that has given way to another. It bounds the memory for very many small
// files whose times overlap.
func (m *Merge) parkIfSmall(p *partition) {
	crowded := int64(len(m.sources.openInputs)) > m.sources.Memory.Limit()/memoryPerSmallChunk
	if crowded && p.stream.canPark() && p.hasRow() && p != m.due.Top() && p.head.Rows.Size() <= smallChunkBytes {
		p.park()
	}
}

// parkIfCrowded is for a followed file that has caught up. Idle files go first, to leave room for busy ones.
func (m *Merge) parkIfCrowded(p *partition) {
	limit := m.openFileLimit()
	if p.idle {
		limit /= 2
	}
	if p.file != nil && p.input != nil && len(m.sources.openInputs) > limit {
		p.park()
	}
}

// park closes the shard until the merge comes back to it.
func (p *partition) park() {
	p.offset = p.resumeOffset()
	p.dropHead()
	for _, unused := range p.ahead {
		unused.Origin.Release()
	}
	p.ahead, p.endsAhead, p.undecided, p.unreadable, p.commits = nil, false, false, nil, nil
	p.input.close()
	p.input = nil
}

// unpark is for a followed file that has changed. If it was parked as it caught up, the next poll makes it due.
func (p *partition) unpark() {
	if p.input == nil {
		p.isQuiet = false
	}
}
