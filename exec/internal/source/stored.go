package source

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/tables"
)

// storedInput gives a stored table's content and then, if continuous, the changes pushed to it.
//
// Its offset is a count of rows and a digest of them. A job that resumes reads those rows again and
// checks the digest. A continuous query is checkpointed together with its tables, so it has seen
// their whole content.
type storedInput struct {
	reading    *reading
	continuous bool
	content    storedRows // nil once read
	pushed     []*vector.Batch
	// read is where the next batch starts, and resume where the first row that is wanted does.
	read, resume *storedOrigin
}

func newStoredInput(r *reading, offset []byte, continuous bool) *storedInput {
	s := &storedInput{reading: r, continuous: continuous, read: &storedOrigin{}}
	if offset != nil {
		s.resume = &storedOrigin{rowsBefore: vector.IntKey(offset), digestBefore: binary.BigEndian.Uint64(offset[8:])}
		if continuous {
			s.read, s.resume = s.resume, nil
			return s
		}
		if s.resume.rowsBefore == 0 {
			s.resume = nil
		}
	}
	columns := r.shaper.fields
	if r.shaper.withRowID {
		columns = append(slices.Clone(columns), tables.RowID)
	}
	if snapshot := r.sources.Snapshot(r.table); snapshot != nil {
		s.content = r.readStored(snapshot, columns)
	}
	return s
}

func (s *storedInput) push(changes *vector.Batch) {
	columns := changes.Pick(s.reading.shaper.fields)
	s.pushed = append(s.pushed, &vector.Batch{Len: changes.Len, Columns: columns, Kinds: changes.Kinds})
}

func (s *storedInput) next(time.Duration) (*chunk, error) {
	for {
		rows, err := s.nextBatch()
		switch {
		case s.resume != nil && rows == nil:
			return nil, s.changed(err)
		case err != nil:
			return nil, err
		case s.resume == nil:
			return s.reading.shape(&connector.Chunk{Rows: rows, Origin: s.advance(rows)}, s.reading.table.Name)
		}
		done := int(min(s.resume.rowsBefore-s.read.rowsBefore, int64(rows.Len)))
		s.advance(rows.Slice(0, done))
		if s.read.rowsBefore < s.resume.rowsBefore {
			continue
		}
		if s.read.digestBefore != s.resume.digestBefore {
			return nil, s.changed(io.EOF)
		}
		s.resume = nil
		if done < rows.Len {
			s.pushed = append(s.pushed, rows.Slice(done, rows.Len))
		}
	}
}

// changed explains why the rows before the offset could not be found again.
func (s *storedInput) changed(cause error) error {
	if !errors.Is(cause, io.EOF) {
		return cause
	}
	return fmt.Errorf("the first %d rows of %s, which the job has read, have changed; DROP JOB starts it again",
		s.resume.rowsBefore, s.reading.table.Name)
}

func (s *storedInput) nextBatch() (rows *vector.Batch, err error) {
	if s.content != nil && (s.continuous || len(s.pushed) == 0) {
		rows, err = s.content.Next()
		if rows != nil || err != nil {
			return rows, err
		}
		s.content = nil
	}
	switch {
	case len(s.pushed) > 0:
		rows, s.pushed[0] = s.pushed[0], nil
		s.pushed = s.pushed[1:]
		return rows, nil
	case s.continuous:
		return nil, connector.ErrCaughtUp
	default:
		return nil, io.EOF
	}
}

// advance returns the origin of the next rows.
func (s *storedInput) advance(rows *vector.Batch) *storedOrigin {
	origin := s.read
	origin.reading, origin.rows = s.reading, rows
	s.read = &storedOrigin{rowsBefore: origin.rowsBefore + int64(rows.Len), digestBefore: origin.digest(rows.Len)}
	return origin
}

func (s *storedInput) close() {}

// storedOrigin is a batch of a stored table, and what came before it.
type storedOrigin struct {
	reading      *reading
	rows         *vector.Batch
	rowsBefore   int64
	digestBefore uint64
}

// digest covers what came before and so many rows. It does not depend on where batches are cut.
func (o *storedOrigin) digest(rows int) uint64 {
	const oddMultiplier = 0x9e3779b97f4a7c15
	digest := o.digestBefore
	for _, hash := range vector.Hash(nil, o.rows.Columns, rows) {
		digest = digest*oddMultiplier + hash
	}
	return digest
}

func (o *storedOrigin) Offset(rows int) []byte {
	return binary.BigEndian.AppendUint64(vector.AppendIntKey(nil, o.rowsBefore+int64(rows)), o.digest(rows))
}

func (o *storedOrigin) Record(row int) connector.Record {
	return connector.Record{Line: o.rowsBefore + int64(row) + 1, Text: o.reading.spell(o.rows, row)}
}

func (o *storedOrigin) Release() {}
