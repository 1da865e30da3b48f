package state

import (
	"bytes"

	"github.com/streamsql/streamsql/internal/wire"
	"github.com/streamsql/streamsql/state/internal/block"
)

// The kinds of record.
const (
	valueRecord  = "value"
	mapRecord    = "map"
	sortedRecord = "sorted"
	spoolRecord  = "spool"
	tableRecord  = "table"
	blocksRecord = "blocks"
)

// recordKey is part of the storage format. A path is "/name" for each child, escaped.
func (s *Scope) recordKey(kind, name string) string { return s.path + "/?" + kind + "=" + name }

// Value returns a small value, or nil.
func (s *Scope) Value(name string) []byte { return s.family.record(s.recordKey(valueRecord, name)) }

// CommittedValue returns a Value of a named scope as of its last commit, whether or not the scope is open.
func (db *DB) CommittedValue(scope, name string) ([]byte, error) {
	records, err := readRecords(db.store.Owner(scopePrefix + scope))
	return records[(&Scope{}).recordKey(valueRecord, name)], err
}

// SetValue keeps value, which the caller must not change. Nil deletes it. Every commit writes
// every value.
func (s *Scope) SetValue(name string, value []byte) {
	s.family.setRecord(s.recordKey(valueRecord, name), value)
}

// RaiseValue is SetValue, unless the present value is greater in the order of bytes. Shards may call it at once.
func (s *Scope) RaiseValue(name string, value []byte) {
	f, key := s.family, s.recordKey(valueRecord, name)
	f.mu.Lock()
	defer f.mu.Unlock()
	if bytes.Compare(value, f.records[key]) > 0 {
		f.records[key] = value
	}
}

func (f *family) record(key string) []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.records[key]
}

func (f *family) setRecord(key string, value []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if value == nil {
		delete(f.records, key)
	} else {
		f.records[key] = value
	}
}

func readRecords(owner *block.Owner) (map[string][]byte, error) {
	root, _, err := owner.Root()
	if err != nil {
		return nil, err
	}
	records := map[string][]byte{}
	in := wire.NewReader(root)
	for in.More() {
		key := string(in.Bytes())
		records[key] = in.Bytes()
	}
	return records, in.Err()
}
