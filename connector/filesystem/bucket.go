package filesystem

import (
	"bytes"
	"slices"
	"time"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// bucket is a folder that has an open part or awaits its success file. Its exported fields are stored.
type bucket struct {
	// part has no segments while no part is open.
	part
	// Size is that of the part's whole segments. Begun and Written are when it got its first and last rows.
	Size    int64     `json:"size,omitempty"`
	Begun   time.Time `json:"begun,omitzero"`
	Written time.Time `json:"written,omitzero"`
	// Start is when the commit policy's delay begins, in microseconds.
	Start int64 `json:"start,omitempty"`

	// segment is the last of Segments while that is being written.
	segment *openSegment
	// allowance is how many more rows it takes before the part's size is measured.
	allowance int64
	// buffered are rows that the router has not written yet, and picked those of the batch that it is routing.
	buffered []*vector.Batch
	picked   []int32
}

// writeTo adds rows to a bucket's part, and begins another whenever one reaches the rolling policy's size.
func (s *folderSink) writeTo(b *bucket, rows *vector.Batch) error {
	for rows.Len > 0 {
		if err := s.ensureSegment(b); err != nil {
			return err
		}
		b.Written = time.Now()
		if s.rolling.size == 0 {
			return b.segment.writeRows(rows)
		}
		n := int(min(int64(rows.Len), b.allowance))
		if err := b.segment.writeRows(rows.Slice(0, n)); err != nil {
			return err
		}
		rows, b.allowance = rows.Slice(n, rows.Len), b.allowance-int64(n)
		if b.allowance > 0 {
			continue
		}
		if err := s.measure(b); err != nil {
			return err
		}
	}
	return nil
}

// measure rolls a part that is full. Otherwise it allows the rows that are likely to fill half of the rest,
// since measuring has to wait for the workers that encode.
func (s *folderSink) measure(b *bucket) error {
	const longestAllowance = 64 << 10
	if err := b.segment.flush(); err != nil {
		return err
	}
	room := s.rolling.size - b.Size - b.segment.bytes
	if room <= 0 {
		return s.roll(b)
	}
	rowBytes := b.segment.bytes/b.segment.rows + 1
	b.allowance = max(1, min(room/2/rowBytes, b.segment.rows, longestAllowance))
	return nil
}

func (s *folderSink) ensureSegment(b *bucket) (err error) {
	if b.segment != nil {
		return nil
	}
	beginsPart := len(b.Segments) == 0
	b.segment, err = s.beginSegment(s.next, segmentPlace{startsFile: beginsPart})
	if err != nil {
		return err
	}
	if beginsPart {
		b.Begun = time.Now()
	}
	b.Segments, b.allowance = append(b.Segments, s.next), 1
	s.next++
	return nil
}

func (b *bucket) endSegment() error {
	segment := b.segment
	if segment == nil {
		return nil
	}
	err := segment.end()
	b.segment, b.Size = nil, b.Size+segment.bytes
	return err
}

// roll closes a bucket's part, if it has one, for the next commit to publish.
func (s *folderSink) roll(b *bucket) error {
	if err := b.endSegment(); err != nil || len(b.Segments) == 0 {
		return err
	}
	s.rolled = append(s.rolled, b.part)
	b.Segments, b.Size = nil, 0
	return nil
}

const (
	// bufferShare is the part of the memory limit, one in so many, for rows that wait in their buckets.
	bufferShare = 32
	// An open segment of text costs a descriptor, and one of Parquet the memory for a row group.
	mostOpenText    = 256
	mostOpenParquet = 4
)

// router sorts a partitioned table's rows into buckets.
//
// Any number of partitions may be written at once, in bounded memory. Rows are gathered so that each
// bucket gets long runs, and only some buckets keep a segment open between two runs.
type router struct {
	sink *folderSink
	by   partitioning
	// keyFields are the partition columns of a row, and storedFields the others.
	keyFields, storedFields []int
	mostOpen                int
	// filled are the buckets that have buffered rows, and byKey finds them by their encoded values.
	filled           []*bucket
	byKey            map[string]*bucket
	buffered, budget int64
}

func newRouter(sink *folderSink, layout connector.Layout) *router {
	r := &router{
		sink: sink, by: sink.partitioning(layout, sink.TimeZone), keyFields: layout.PartitionBy,
		mostOpen: mostOpenText, byKey: map[string]*bucket{}, budget: sink.MemoryLimit / bufferShare,
	}
	r.storedFields = slices.DeleteFunc(format.Every(len(layout.Fields)), func(field int) bool {
		return slices.Contains(layout.PartitionBy, field)
	})
	if !sink.isText() {
		r.mostOpen = mostOpenParquet
		sink.MemoryLimit /= mostOpenParquet
	}
	return r
}

func (r *router) route(rows *vector.Batch) error {
	keys := rows.Pick(r.keyFields)
	var touched []*bucket
	var b *bucket
	var key, previous []byte
	for row := range rows.Len {
		key, previous = vector.AppendKey(previous[:0], keys, row), key
		if b == nil || !bytes.Equal(key, previous) {
			var err error
			b, err = r.bucketOf(key, keys, row)
			if err != nil {
				return err
			}
		}
		if len(b.picked) == 0 {
			touched = append(touched, b)
		}
		b.picked = append(b.picked, int32(row))
	}
	stored := &vector.Batch{Len: rows.Len, Columns: rows.Pick(r.storedFields), Kinds: rows.Kinds}
	for _, b := range touched {
		r.buffer(b, stored)
	}
	if r.buffered > r.budget {
		return r.drain()
	}
	return nil
}

func (r *router) bucketOf(key []byte, keys []*vector.Vector, row int) (*bucket, error) {
	if known := r.byKey[string(key)]; known != nil {
		return known, nil
	}
	values := make([]types.Value, len(keys))
	for i, column := range keys {
		values[i] = column.Value(row)
	}
	texts := r.by.spell(values)
	folder := r.by.folderOf(texts)
	// Refused only at its commit, the row would be in a checkpoint, and the job could never go on.
	if err := checkFolderNames(folder); err != nil {
		return nil, err
	}
	b := r.sink.buckets[folder]
	if b == nil {
		start, err := r.sink.commits.startOf(r.by, texts, time.Now())
		if err != nil {
			return nil, err
		}
		b = &bucket{part: part{Folder: folder}, Start: start}
		r.sink.buckets[folder] = b
	}
	r.byKey[string(key)] = b
	return b, nil
}

// buffer moves a bucket's picked rows to its buffer.
func (r *router) buffer(b *bucket, rows *vector.Batch) {
	const emptyColumnBytes = 256
	if len(b.buffered) == 0 {
		r.filled = append(r.filled, b)
	}
	if len(b.buffered) == 0 || b.buffered[len(b.buffered)-1].Full() {
		b.buffered = append(b.buffered, rows.Empty(0))
		r.buffered += int64(len(rows.Columns)) * emptyColumnBytes
	}
	last := b.buffered[len(b.buffered)-1]
	before := last.Size()
	last.AppendRows(rows, b.picked)
	r.buffered += last.Size() - before
	b.picked = b.picked[:0]
}

// drain writes all buffered rows.
func (r *router) drain() error {
	open := 0
	for _, b := range r.sink.buckets {
		if b.segment != nil {
			open++
		}
	}
	// Buckets that have gone quiet make room for those that have rows.
	for _, b := range r.sink.buckets {
		if b.segment != nil && len(b.buffered) == 0 && open >= r.mostOpen {
			open--
			if err := b.endSegment(); err != nil {
				return err
			}
		}
	}
	for _, b := range r.filled {
		if b.segment != nil {
			open--
		}
		if err := r.writeBuffered(b, open < r.mostOpen); err != nil {
			return err
		}
		if b.segment != nil {
			open++
		}
	}
	r.filled, r.buffered = nil, 0
	clear(r.byKey)
	return nil
}

func (r *router) writeBuffered(b *bucket, mayStayOpen bool) error {
	for _, rows := range b.buffered {
		if err := r.sink.writeTo(b, rows); err != nil {
			return err
		}
	}
	b.buffered, b.picked = nil, nil
	if b.segment != nil && mayStayOpen {
		return b.segment.flush()
	}
	return b.endSegment()
}
