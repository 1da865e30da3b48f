package source

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/report"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// reading is one pass over a table, on behalf of all the scans that share it.
type reading struct {
	sources *Sources
	table   *schema.Table
	traits  connector.Traits // zero for a stored table
	// ordinals are the columns of a chunk. Scans add to them until the reading opens.
	ordinals []int
	shaper   *shaper
	locator  *locator
	counts   report.Source
	resumed  bool
	// filters, unless nil, gives those that the connector is to apply.
	filters func() []*connector.Filter
	// within, unless nil, is the index range of a stored table's one scan.
	within *plan.IndexRange
	// scope is where a stream keeps what it must remember besides offsets.
	scope *state.Scope

	opened    connector.Source
	published report.Source
	listed    []report.Partition
}

// shard is a file, a Kafka partition or a stored table: rows in an order of their own.
type shard struct {
	name string
	open func(offset []byte) input
	// beginning is nil unless the shard is connector.Anchored.
	beginning []byte
	// file is nil unless the shard is a followed file.
	file connector.FollowedFile
}

// input gives a shard's chunks.
type input interface {
	// next waits so long for a chunk. Besides faults, its errors are errPending, io.EOF,
	// connector.ErrCaughtUp and connector.ErrDisconnected.
	next(wait time.Duration) (*chunk, error)
	close()
}

var errPending = errors.New("nothing has come yet")

// chunk is a run of a shard's rows, in the reading's columns.
type chunk struct {
	connector.Chunk
	// times is the event time, if the reading has one. Only a retraction's may be NULL.
	times *vector.Vector
}

func (s *Sources) newReading(table *schema.Table) *reading {
	r := &reading{sources: s, table: table}
	if table.Kind == schema.External {
		r.traits = table.Connector.Traits()
	}
	r.counts = report.Source{Table: table, Endless: r.traits.Endless}
	r.published = r.counts
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readings = append(s.readings, r)
	return r
}

// want adds columns to the reading, and returns their places in its chunks.
func (r *reading) want(ordinals []int) []int {
	places := make([]int, len(ordinals))
	for i, ordinal := range ordinals {
		places[i] = slices.Index(r.ordinals, ordinal)
		if places[i] < 0 {
			places[i] = len(r.ordinals)
			r.ordinals = append(r.ordinals, ordinal)
		}
	}
	return places
}

// fixColumns decides what is read, and returns the request for it. No scan may be added after that.
func (r *reading) fixColumns() (request connector.ReadRequest, err error) {
	r.locator, err = r.newLocator()
	if err != nil {
		return request, err
	}
	r.shaper, err = newShaper(r.table, r.ordinals, r.sources.Functions)
	if err != nil {
		return request, err
	}
	return connector.ReadRequest{
		Host: r.sources.Host, Layout: r.table.Layout(), Wanted: r.shaper.fields, Metadata: r.shaper.metadata,
		Resumed: r.resumed, Filters: r.filters,
	}, nil
}

func (r *reading) setOpened(opened connector.Source) {
	r.sources.mu.Lock()
	defer r.sources.mu.Unlock()
	r.opened = opened
}

// open returns the shards that exist now. It opens the table first, unless its log has done that.
func (r *reading) open(continuous bool) (shards []shard, err error) {
	if r.opened == nil {
		request, err := r.fixColumns()
		if err != nil {
			return nil, err
		}
		if r.table.Kind != schema.External {
			open := func(offset []byte) input { return newStoredInput(r, offset, continuous) }
			return []shard{{name: r.table.Name, open: open}}, nil
		}
		request.Condition = r.sources.fieldCondition(r.table)
		request.NeedsPartition, err = r.sources.partitionTest(r.table)
		if err != nil {
			return nil, err
		}
		opened, err := r.table.Connector.OpenSource(r.sources.ctx, request)
		if err != nil {
			return nil, r.named(err)
		}
		r.setOpened(opened)
	}
	shards, err = r.discover()
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return shards, err
}

// discover returns the connector's next shards, or io.EOF.
func (r *reading) discover() ([]shard, error) {
	partitions, err := r.opened.Partitions(r.sources.ctx)
	if err != nil {
		return nil, r.named(err)
	}
	shards := make([]shard, len(partitions))
	for i, partition := range partitions {
		open := func(offset []byte) input { return startReadAhead(r, partition, offset) }
		shards[i] = shard{name: partition.Name(), open: open}
		shards[i].file, _ = partition.(connector.FollowedFile)
		if anchored, ok := partition.(connector.Anchored); ok {
			shards[i].beginning = anchored.Beginning()
		}
		if r.traits.Reloads {
			if err := r.reload(&shards[i]); err != nil {
				return nil, err
			}
		}
	}
	return shards, nil
}

// named keeps a fault that wraps io.EOF, such as a dropped connection, from passing for the end of the input.
func (r *reading) named(err error) error {
	if errors.Is(err, io.EOF) && err.Error() != io.EOF.Error() {
		err = errors.New(err.Error())
	}
	return fmt.Errorf("reading %s: %w", r.table.Name, err)
}

// skip counts an unreadable record, or returns the error that it is.
func (r *reading) skip(shardName string, record connector.Unreadable) (report.Rejected, error) {
	if !r.traits.SkipUnreadable {
		return report.Rejected{}, fmt.Errorf("%s: %s", record.Place(shardName), record.Reason)
	}
	r.counts.Unreadable++
	return report.Rejected{Table: r.table, Partition: shardName, Record: record.Record, Reason: record.Reason}, nil
}

// spell gives the text of a record that has none of its own: the fields that were read.
func (r *reading) spell(records *vector.Batch, row int) string {
	fields := r.table.Layout().Fields
	values := make([]string, len(r.shaper.fields))
	for i, field := range r.shaper.fields {
		value := []byte("NULL")
		if column := records.Columns[i]; !column.IsNull(row) {
			value = text.Append(nil, fields[field].Type, column, row, r.sources.Settings.TimeZone)
		}
		values[i] = fields[field].Name + "=" + string(value)
	}
	return strings.Join(values, ", ")
}

func (r *reading) publish() {
	r.sources.mu.Lock()
	defer r.sources.mu.Unlock()
	r.published = r.counts
}

// isQuiet reports whether a live input has said that it has nothing for now.
func isQuiet(err error) bool {
	return errors.Is(err, connector.ErrCaughtUp) || errors.Is(err, connector.ErrDisconnected)
}
