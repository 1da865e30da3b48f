package state

import (
	"fmt"
	"slices"
	"sort"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/internal/block"
	"github.com/streamsql/streamsql/state/internal/columnar"
	"github.com/streamsql/streamsql/state/internal/runs"
)

// A patch is empty for a deleted row. Otherwise it is this byte and the row.
const patchedRow = 1

func patchKey(dst []byte, id int64) []byte { return vector.AppendIntKey(dst, id) }

// dense reports whether a table's chunk has every ID in its range. If not, its block has one more
// column, of the IDs.
func (c chunk) dense() bool { return c.end-c.first == int64(c.rows) }

func countFrom(first int64, n int) *vector.Vector {
	ids := make([]int64, n)
	for i := range ids {
		ids[i] = first + int64(i)
	}
	return vector.FromInts(ids)
}

// tableView reads the rows of a table or a snapshot.
type tableView struct {
	owner   *block.Owner
	columns []types.Type
	chunks  []chunk
	tail    *vector.Batch // nil in a snapshot
	nextID  int64
	// patch finds the patch under a key. It is nil if there are none.
	patch func(key []byte) (patch []byte, found bool, err error)
}

func (v *tableView) newBatch(columns []int, capacity int) *vector.Batch {
	picked := make([]types.Type, len(columns))
	for i, column := range columns {
		if picked[i] = types.BigInt; column != RowID {
			picked[i] = v.columns[column]
		}
	}
	return vector.NewBatch(picked, capacity)
}

// readChunk returns rows from to to-1 of a chunk, without their patches. The tail has no block.
func (v *tableView) readChunk(c chunk, columns []int, from, to int) (*vector.Batch, error) {
	stored := make([]int, 0, len(columns))
	for _, column := range columns {
		if column != RowID {
			stored = append(stored, column)
		} else if !c.dense() {
			stored = append(stored, len(v.columns))
		}
	}
	var vectors []*vector.Vector
	if c.block == 0 {
		vectors = v.tail.Slice(from, to).Pick(stored)
	} else if len(stored) > 0 {
		err := v.owner.View(c.block, func(view block.View) (err error) {
			vectors, err = columnar.DecodeColumns(view, stored, from, to)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	for i, column := range columns {
		if column == RowID && c.dense() {
			vectors = slices.Insert(vectors, i, countFrom(c.first+int64(from), to-from))
		}
	}
	return &vector.Batch{Len: to - from, Columns: vectors}, nil
}

// patchDecoder turns patches into rows.
type patchDecoder struct {
	view *tableView
	rows *vector.Batch
}

// appendPatched adds some columns of the row that a patch holds.
func (d *patchDecoder) appendPatched(dst *vector.Batch, columns []int, id int64, patch []byte) {
	if d.rows == nil || d.rows.Full() {
		d.rows = vector.NewBatch(d.view.columns, 1)
	}
	vector.DecodeRow(d.rows.Columns, patch[1:])
	d.rows.EndRow(vector.Insert)
	for i, column := range columns {
		if column == RowID {
			dst.Columns[i].AppendInt(id)
		} else {
			dst.Columns[i].AppendRange(d.rows.Columns[column], d.rows.Len-1, d.rows.Len)
		}
	}
	dst.EndRow(vector.Insert)
}

func errNoRow(id int64) error { return fmt.Errorf("the table has no row with ID %d", id) }

func (v *tableView) findPatch(id int64) (patch []byte, found bool, err error) {
	if v.patch == nil {
		return nil, false, nil
	}
	return v.patch(patchKey(make([]byte, 0, 8), id))
}

// fetch returns the rows with the first IDs: as many as make a batch, and at least one.
func (v *tableView) fetch(ids []int64, columns []int) (*vector.Batch, error) {
	rows, decoder := v.newBatch(columns, min(len(ids), vector.BatchRows)), patchDecoder{view: v}
	for rows.Len < len(ids) && !rows.Full() {
		rest := ids[rows.Len:]
		patch, patched, err := v.findPatch(rest[0])
		switch {
		case err != nil:
		case !patched:
			err = v.fetchFromChunk(rows, rest, columns)
		case len(patch) == 0:
			err = errNoRow(rest[0])
		default:
			decoder.appendPatched(rows, columns, rest[0], patch)
		}
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (v *tableView) chunkOf(id int64) (chunk, bool) {
	if at := sort.Search(len(v.chunks), func(i int) bool { return v.chunks[i].end > id }); at < len(v.chunks) {
		return v.chunks[at], v.chunks[at].first <= id
	}
	if v.tail == nil {
		return chunk{}, false
	}
	tail := chunk{rows: v.tail.Len, bytes: v.tail.Size(), first: v.nextID - int64(v.tail.Len), end: v.nextID}
	return tail, tail.first <= id && id < tail.end
}

// fetchFromChunk adds the row with the first ID, which has no patch, and those with the next IDs
// for as long as they are in the same chunk and have none.
func (v *tableView) fetchFromChunk(dst *vector.Batch, ids []int64, columns []int) error {
	c, found := v.chunkOf(ids[0])
	if !found {
		return errNoRow(ids[0])
	}
	limit := min(len(ids), vector.BatchRows, int(vector.BatchBytes*int64(c.rows)/(c.bytes+1)))
	count := 1
	for ; count < limit && c.first <= ids[count] && ids[count] < c.end; count++ {
		if _, patched, err := v.findPatch(ids[count]); patched || err != nil {
			break // the next round meets it again
		}
	}
	places, err := v.placesIn(c, ids[:count])
	if err != nil {
		return err
	}
	from := slices.Min(places)
	rows, err := v.readChunk(c, columns, int(from), int(slices.Max(places))+1)
	if err != nil {
		return err
	}
	for i := range places {
		places[i] -= from
	}
	dst.AppendRows(rows, places)
	return nil
}

func (v *tableView) placesIn(c chunk, ids []int64) ([]int32, error) {
	places := make([]int32, len(ids))
	if c.dense() {
		for i, id := range ids {
			places[i] = int32(id - c.first)
		}
		return places, nil
	}
	present, err := v.readChunk(c, []int{RowID}, 0, c.rows)
	if err != nil {
		return nil, err
	}
	for i, id := range ids {
		place, found := slices.BinarySearch(present.Columns[0].Ints, id)
		if !found {
			return nil, errNoRow(id)
		}
		places[i] = int32(place)
	}
	return places, nil
}

// tableScan reads chunks in order, and applies their patches.
type tableScan struct {
	patchDecoder
	chunks  []chunk
	columns []int
	patches *runs.Cursor
	patch   *runs.Entry // the next one to apply
	// A chunk with patches is under way while ids, the IDs of its last rows, has any left.
	current *vector.Batch
	ids     []int64
}

func (v *tableView) scan(chunks []chunk, patches *runs.Cursor, columns []int) *Reader {
	s := &tableScan{patchDecoder: patchDecoder{view: v}, chunks: chunks, columns: columns, patches: patches}
	return &Reader{next: s.next}
}

func (s *tableScan) next() (rows *vector.Batch, err error) {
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
func (s *tableScan) beginChunk() (rows *vector.Batch, err error) {
	c := s.chunks[0]
	s.chunks = s.chunks[1:]
	if s.patch, err = s.patches.Seek(patchKey(nil, c.first)); err != nil {
		return nil, err
	}
	if s.patch == nil || vector.IntKey(s.patch.Key) >= c.end {
		return s.view.readChunk(c, s.columns, 0, c.rows)
	}
	if rows, err = s.view.readChunk(c, append(slices.Clip(s.columns), RowID), 0, c.rows); err != nil {
		return nil, err
	}
	s.current, s.ids = rows.WithColumns(rows.Columns[:len(s.columns)]), rows.Columns[len(s.columns)].Ints
	return nil, nil
}

func (s *tableScan) applyPatches() (rows *vector.Batch, err error) {
	rows = s.current.Empty(len(s.ids))
	for len(s.ids) > 0 && !rows.Full() {
		unchanged := len(s.ids)
		if s.patch != nil {
			unchanged, _ = slices.BinarySearch(s.ids, vector.IntKey(s.patch.Key))
		}
		from := s.current.Len - len(s.ids)
		rows.AppendRange(s.current, from, from+unchanged)
		if s.ids = s.ids[unchanged:]; len(s.ids) == 0 {
			break
		}
		if len(s.patch.Value) > 0 {
			s.appendPatched(rows, s.columns, s.ids[0], s.patch.Value)
		}
		s.ids = s.ids[1:]
		if s.patch, err = s.patches.Next(); err != nil {
			return nil, err
		}
	}
	return rows, nil
}
