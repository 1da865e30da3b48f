package source

import (
	"errors"
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// reloadInput turns the versions of a table's whole content into changes. The differences between one
// version and the next are one transaction.
//
// They are queued in a spool that is checkpointed together with the content, and an offset is a place in
// that spool. So a job that resumes gives the rest of the queue, and then compares the present version.
type reloadInput struct {
	reading  *reading
	versions input
	content  *content
	changes  *state.Spool
	// at is the first change that has not been given.
	at changeOrigin
}

// reload makes a shard of versions give their differences.
func (r *reading) reload(versions *shard) error {
	scope := r.reloadScope()
	changes, err := scope.Spool("changes")
	if err != nil {
		return err
	}
	content, err := openContent(scope, r.shaper.recordTypes, r.keyPlaces())
	openVersions := versions.open
	versions.open = func(offset []byte) input {
		in := &reloadInput{reading: r, versions: openVersions(nil), content: content, changes: changes}
		if offset != nil {
			in.at.batch, in.at.row = int(vector.IntKey(offset)), int(vector.IntKey(offset[8:]))
		}
		return in
	}
	return err
}

func (r *reading) reloadScope() *state.Scope { return r.scope.Child("reload").Child(r.table.Name) }

// keyPlaces returns the places of the primary key in a record, or nil if it has none or is not all read.
func (r *reading) keyPlaces() (places []int) {
	for _, field := range r.table.Layout().Key {
		place := slices.Index(r.shaper.fields, field)
		if place < 0 {
			return nil
		}
		places = append(places, place)
	}
	return places
}

func (in *reloadInput) next(wait time.Duration) (*chunk, error) {
	in.changes.DropBefore(in.at.batch)
	for in.at.batch == in.changes.End() {
		part, err := in.versions.next(wait)
		if err != nil {
			return nil, err
		}
		if err := in.take(part); err != nil {
			return nil, err
		}
		if len(part.Unreadable) > 0 {
			return in.unreadable(part.Unreadable)
		}
	}
	rows, err := in.changes.Batch(in.at.batch)
	if err != nil {
		return nil, err
	}
	origin := in.at
	origin.reading, origin.rows = in.reading, rows.Slice(in.at.row, rows.Len)
	records := &connector.Chunk{Rows: origin.rows, Origin: origin}
	in.at = changeOrigin{batch: in.at.batch + 1}
	if in.at.batch == in.changes.End() {
		records.Commits = []int{origin.rows.Len}
	}
	return in.reading.shaper.shape(records)
}

// take adds a chunk to the version being read, and queues the differences if that completes it.
func (in *reloadInput) take(part *chunk) error {
	defer part.Origin.Release()
	if part.Restart {
		if err := in.content.beginVersion(); err != nil {
			return err
		}
	}
	if err := in.content.addToVersion(part.Rows); err != nil || len(part.Commits) == 0 {
		return err
	}
	return in.content.commitVersion(in.changes.Append)
}

// unreadable returns a chunk of no rows that passes on a version's unreadable records.
func (in *reloadInput) unreadable(records []connector.Unreadable) (*chunk, error) {
	for i := range records {
		records[i].Before = 0
	}
	origin := in.at
	origin.rows = vector.NewBatch(in.reading.shaper.recordTypes, 0)
	return in.reading.shaper.shape(&connector.Chunk{Rows: origin.rows, Unreadable: records, Origin: origin})
}

func (in *reloadInput) close() { in.versions.close() }

// changeOrigin is the changes from a row of one of the spool's batches to that batch's end.
type changeOrigin struct {
	reading    *reading
	rows       *vector.Batch
	batch, row int
}

func (o changeOrigin) Offset(rows int) []byte {
	batch, row := o.batch, o.row+rows
	if rows > 0 && rows == o.rows.Len {
		batch, row = batch+1, 0
	}
	return vector.AppendIntKey(vector.AppendIntKey(nil, int64(batch)), int64(row))
}

func (o changeOrigin) Record(row int) connector.Record {
	return connector.Record{Offset: int64(o.row + row), Text: o.reading.spell(o.rows, row)}
}

func (changeOrigin) Release() {}

// DiscardReloaded deletes from the scope the content of the reloaded tables that are not kept. It is for a
// merge that has its scans, and is not started.
func (m *Merge) DiscardReloaded(kept []*schema.Table) (err error) {
	for _, s := range m.streams {
		if !s.traits.Reloads || slices.Contains(kept, s.table) {
			continue
		}
		s.scope = m.scope
		s.shaper, err = newShaper(s.table, s.ordinals, m.sources.Functions)
		if err != nil {
			return err
		}
		if err := errors.Join(s.reload(&shard{}), s.reloadScope().Close()); err != nil {
			return err
		}
	}
	return nil
}
