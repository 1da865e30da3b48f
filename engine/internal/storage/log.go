package storage

import (
	"encoding/binary"
	"errors"

	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

const (
	// The names of the log's scope, of its records and of its last epoch are part of the storage format.
	logScope   = "log"
	logRecords = "records"
	logEpoch   = "epoch"

	// maxRecordBytes is the most that a group may write and still be logged. Past it, writing the rows
	// once, in a checkpoint, costs less than writing them twice.
	maxRecordBytes = 256 << 10
	// A log that has so many records, or bytes, is emptied by a checkpoint. That bounds recovery.
	maxLogRecords = 8192
	maxLogBytes   = 4 << 20
)

// changeLog has one record, a batch of journal entries, for each group since the last checkpoint.
// It holds only writes to tables: the views' changes follow from those.
type changeLog struct {
	store   *state.DB
	scope   *state.Scope
	records *state.Spool
}

func openLog(store *state.DB) (*changeLog, error) {
	scope, err := store.Scope(logScope)
	if err != nil {
		return nil, err
	}
	records, err := scope.Spool(logRecords)
	if err != nil {
		return nil, errors.Join(err, scope.Close())
	}
	return &changeLog{store: store, scope: scope, records: records}, nil
}

// epoch returns that of the last record or checkpoint.
func (l *changeLog) epoch() int64 {
	epoch, _ := binary.Varint(l.scope.Value(logEpoch))
	return epoch
}

func (l *changeLog) full() bool {
	return l.records.End()-l.records.Start() >= maxLogRecords || l.records.Bytes() >= maxLogBytes
}

// append makes a record durable.
func (l *changeLog) append(record *vector.Batch, epoch int64) error {
	if err := l.records.Append(record); err != nil {
		return err
	}
	return l.commitWith(state.Change{}, epoch)
}

// truncate makes a checkpoint durable, and empties the log in the same commit.
func (l *changeLog) truncate(checkpoint state.Change, epoch int64) error {
	l.records.DropBefore(l.records.End())
	return l.commitWith(checkpoint, epoch)
}

func (l *changeLog) commitWith(change state.Change, epoch int64) error {
	l.scope.SetValue(logEpoch, binary.AppendVarint(nil, epoch))
	change.Scopes = append(change.Scopes, l.scope)
	return l.store.Commit(change)
}
