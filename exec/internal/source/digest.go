package source

import (
	"fmt"

	"github.com/streamsql/streamsql/internal/vector"
)

// tableDigests has a digest of what a job read of each bounded table that is not a file, by the table's
// name and then by the columns read. A replay that finds other rows there would not repeat the past.
type tableDigests map[string]map[string]uint64

func (b *boundedTable) hasDigest() bool { return b.sources.History && !b.traits.Files }

// addToDigest does not depend on the order of the rows.
func (b *boundedTable) addToDigest(rows *vector.Batch) {
	if !b.hasDigest() {
		return
	}
	for _, hash := range vector.Hash(nil, rows.Columns, rows.Len) {
		b.digest += hash | 1
	}
}

// recordDigest is for a table that has been read to its end.
func (b *boundedTable) recordDigest() error {
	if !b.hasDigest() {
		return nil
	}
	all, columns := b.sources.digests, fmt.Sprint(b.ordinals)
	if earlier, known := all[b.table.Name][columns]; known && earlier != b.digest {
		return &ReplayError{Table: b.table, Err: fmt.Errorf("%s has changed since the job read it", b.table.Name)}
	}
	if all[b.table.Name] == nil {
		all[b.table.Name] = map[string]uint64{}
	}
	all[b.table.Name][columns] = b.digest
	return nil
}
