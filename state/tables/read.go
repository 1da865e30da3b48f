package tables

import (
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/internal/block"
	"github.com/streamsql/streamsql/state/internal/chunk"
	"github.com/streamsql/streamsql/state/internal/columnar"
)

// A patch is empty for a deleted row. Otherwise it is this byte and the row.
const patchedRow = 1

func patchKey(dst []byte, id int64) []byte { return vector.AppendIntKey(dst, id) }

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
	chunks  []chunk.Chunk
	tail    *vector.Batch // nil in a snapshot
	nextID  int64
	// patch finds the patch under a key. It is nil if there are none.
	patch func(key []byte) (patch []byte, found bool, err error)
}

func (v *tableView) newBatch(columns []int, capacity int) *vector.Batch {
	picked := make([]types.Type, len(columns))
	for i, column := range columns {
		picked[i] = types.BigInt
		if column != RowID {
			picked[i] = v.columns[column]
		}
	}
	return vector.NewBatch(picked, capacity)
}

// readChunk returns rows from to to-1 of a chunk, without their patches. The tail has no block.
func (v *tableView) readChunk(c chunk.Chunk, columns []int, from, to int) (*vector.Batch, error) {
	stored := make([]int, 0, len(columns))
	for _, column := range columns {
		if column != RowID {
			stored = append(stored, column)
		} else if !c.Dense() {
			stored = append(stored, len(v.columns))
		}
	}
	var vectors []*vector.Vector
	if c.Block == 0 {
		vectors = v.tail.Slice(from, to).Pick(stored)
	} else if len(stored) > 0 {
		err := v.owner.View(c.Block, func(view block.View) (err error) {
			vectors, err = columnar.DecodeColumns(view, stored, from, to)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	for i, column := range columns {
		if column == RowID && c.Dense() {
			vectors = slices.Insert(vectors, i, countFrom(c.First+int64(from), to-from))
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

var errMissingRow = errors.New("the table has no row")

func errNoRow(id int64) error { return fmt.Errorf("%w with ID %d", errMissingRow, id) }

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

func (v *tableView) chunkOf(id int64) (chunk.Chunk, bool) {
	if at := sort.Search(len(v.chunks), func(i int) bool { return v.chunks[i].End > id }); at < len(v.chunks) {
		return v.chunks[at], v.chunks[at].First <= id
	}
	if v.tail == nil {
		return chunk.Chunk{}, false
	}
	tail := chunk.Chunk{Rows: v.tail.Len, Bytes: v.tail.Size(), First: v.nextID - int64(v.tail.Len), End: v.nextID}
	return tail, tail.First <= id && id < tail.End
}

// fetchFromChunk adds the row with the first ID, which has no patch, and those with the next IDs
// for as long as they are in the same chunk and have none.
func (v *tableView) fetchFromChunk(dst *vector.Batch, ids []int64, columns []int) error {
	c, found := v.chunkOf(ids[0])
	if !found {
		return errNoRow(ids[0])
	}
	limit := min(len(ids), vector.BatchRows, int(vector.BatchBytes*int64(c.Rows)/(c.Bytes+1)))
	count := 1
	for ; count < limit && c.First <= ids[count] && ids[count] < c.End; count++ {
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

func (v *tableView) placesIn(c chunk.Chunk, ids []int64) ([]int32, error) {
	places := make([]int32, len(ids))
	if c.Dense() {
		for i, id := range ids {
			places[i] = int32(id - c.First)
		}
		return places, nil
	}
	present, err := v.readChunk(c, []int{RowID}, 0, c.Rows)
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
