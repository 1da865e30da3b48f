package tables

import "github.com/streamsql/streamsql/internal/vector"

// changelog gathers changes into batches, unless emit is nil.
type changelog struct {
	emit  vector.Emit
	batch *vector.Batch
}

func (l *changelog) add(kind vector.Kind, rows *vector.Batch, i int) {
	if l.emit == nil {
		return
	}
	if l.batch == nil {
		l.batch = rows.Empty(min(rows.Len, vector.BatchRows))
	}
	for c, column := range l.batch.Columns {
		column.AppendRange(rows.Columns[c], i, i+1)
	}
	l.batch.EndRow(kind)
}

func (l *changelog) flushIfFull() error {
	if l.batch == nil || !l.batch.Full() {
		return nil
	}
	return l.flush()
}

func (l *changelog) flush() error {
	batch := l.batch
	l.batch = nil
	if batch == nil {
		return nil
	}
	return l.emit(batch)
}
