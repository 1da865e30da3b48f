package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

// A streaming query reads its bounded tables once, in its first step, and keeps what it needs of them in
// its operators' state. To notice a file that has been replaced since, a checkpoint has the offset at
// which the reading of each file stopped, which holds a checksum.

// savedTablesName names that record in the merge's scope. It is part of the storage format.
const savedTablesName = "joined files"

// savedTable says how far a bounded table's files were read.
type savedTable struct {
	Files map[string]savedFile `json:"files"`
	// Whole is set if the reading reached the end of the last file.
	Whole bool `json:"whole"`
}

type savedFile struct {
	Offset []byte `json:"offset"`
	Ended  bool   `json:"ended"`
}

// GuardJoinedFiles has checkpoints record the files of the query's bounded tables and, if the query has
// resumed, compares those with the record. A change is an error in a job, and a warning in a view,
// which must stay readable. Call it after OpenBounded.
func (m *Merge) GuardJoinedFiles() error {
	tables := slices.DeleteFunc(slices.Clone(m.sources.bounded), func(b *boundedTable) bool {
		return !b.traits.Files || b.traits.Volatile
	})
	if m.replay != nil {
		return m.guardReplayedFiles(tables)
	}
	if len(tables) == 0 || len(m.streams) == 0 || m.finished {
		return nil
	}
	if m.next > 0 {
		return m.checkJoinedFiles(tables)
	}
	saved := map[string]*savedTable{}
	for _, b := range tables {
		b.saved = &savedTable{Files: map[string]savedFile{}}
		saved[b.table.Name] = b.saved
	}
	m.scope.OnCheckpoint(func() error {
		encoded, err := json.Marshal(saved)
		m.scope.SetValue(savedTablesName, encoded)
		return err
	})
	return nil
}

func (m *Merge) checkJoinedFiles(tables []*boundedTable) error {
	encoded := m.scope.Value(savedTablesName)
	if encoded == nil {
		return nil // storage format 1 has no such record
	}
	var saved map[string]savedTable
	if err := json.Unmarshal(encoded, &saved); err != nil {
		return fmt.Errorf("the checkpoint's record of joined files is unreadable: %w", err)
	}
	for _, b := range tables {
		switch err := saved[b.table.Name].check(b.shards); {
		case err == nil:
		case m.continuous:
			m.sources.Host.Warn("replaced "+b.table.Name, fmt.Sprintf(
				"%s has changed since a view read it, and the view keeps the earlier rows; create the view again, "+
					"or declare the table with 'reload' = 'true'", b.table.Name))
		default:
			return fmt.Errorf("%w; a table declared with 'reload' = 'true' follows such changes", err)
		}
	}
	return nil
}

// check returns the first difference between what was read and the shards that there are now.
func (t savedTable) check(shards []shard) error {
	missing := maps.Clone(t.Files)
	for _, shard := range shards {
		file, wasRead := t.Files[shard.name]
		delete(missing, shard.name)
		if !wasRead && t.Whole {
			return fmt.Errorf("%s was added after the job read its table; remove it, or DROP JOB to start again",
				shard.name)
		}
		if !wasRead {
			continue
		}
		if err := checkUnchanged(shard, file.Offset, file.Ended); err != nil {
			return err
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("%s, which the job has read, is gone; put it back, or DROP JOB to start again",
			slices.Min(slices.Collect(maps.Keys(missing))))
	}
	return nil
}

// checkUnchanged refuses a file that differs before an offset or, if it ended there, has more records.
func checkUnchanged(file shard, offset []byte, ended bool) error {
	input := file.open(offset)
	defer input.close()
	for {
		switch next, err := input.next(patience); {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, errPending):
		case err != nil:
			return err
		case !ended:
			return nil
		case next.Rows.Len > 0 || len(next.Unreadable) > 0:
			return fmt.Errorf("%s has grown since the job read it to its end; "+
				"remove the added rows, or DROP JOB to start again", file.name)
		}
	}
}
