package tables

import (
	"slices"

	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/internal/chunk"
	"github.com/streamsql/streamsql/state/internal/runs"
)

// Scan reads chunks in order, and applies their patches.
type Scan struct {
	patchDecoder
	chunks  []chunk.Chunk
	columns []int
	patches *runs.Cursor
	patch   *runs.Entry // the next one to apply
	// A chunk with patches is under way while ids, the IDs of its last rows, has any left.
	current *vector.Batch
	ids     []int64
}

func (v *tableView) scan(chunks []chunk.Chunk, patches *runs.Cursor, columns []int) *Scan {
	return &Scan{patchDecoder: patchDecoder{view: v}, chunks: chunks, columns: columns, patches: patches}
}

// Next returns the next batch, which is not empty, or nil at the end.
func (s *Scan) Next() (rows *vector.Batch, err error) {
	for rows == nil || rows.Len == 0 {
		switch {
		case len(s.ids) > 0:
			rows, err = s.applyPatches()
		case len(s.chunks) > 0:
			rows, err = s.beginChunk()
		default:
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// beginChunk returns the next chunk's rows if it has no patches.
func (s *Scan) beginChunk() (rows *vector.Batch, err error) {
	c := s.chunks[0]
	s.chunks = s.chunks[1:]
	s.patch, err = s.patches.Seek(patchKey(nil, c.First))
	if err != nil {
		return nil, err
	}
	if s.patch == nil || vector.IntKey(s.patch.Key) >= c.End {
		return s.view.readChunk(c, s.columns, 0, c.Rows)
	}
	rows, err = s.view.readChunk(c, append(slices.Clip(s.columns), RowID), 0, c.Rows)
	if err != nil {
		return nil, err
	}
	s.current, s.ids = rows.WithColumns(rows.Columns[:len(s.columns)]), rows.Columns[len(s.columns)].Ints
	return nil, nil
}

func (s *Scan) applyPatches() (rows *vector.Batch, err error) {
	rows = s.current.Empty(len(s.ids))
	for len(s.ids) > 0 && !rows.Full() {
		unchanged := len(s.ids)
		if s.patch != nil {
			unchanged, _ = slices.BinarySearch(s.ids, vector.IntKey(s.patch.Key))
		}
		from := s.current.Len - len(s.ids)
		rows.AppendRange(s.current, from, from+unchanged)
		s.ids = s.ids[unchanged:]
		if len(s.ids) == 0 {
			break
		}
		if len(s.patch.Value) > 0 {
			s.appendPatched(rows, s.columns, s.ids[0], s.patch.Value)
		}
		s.ids = s.ids[1:]
		s.patch, err = s.patches.Next()
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// Each emits the remaining batches.
func (s *Scan) Each(emit vector.Emit) error {
	for {
		batch, err := s.Next()
		if batch == nil || err != nil {
			return err
		}
		if err := emit(batch); err != nil {
			return err
		}
	}
}
