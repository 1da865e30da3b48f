package postgres

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"

	"github.com/jackc/pglogrepl"
)

// An offset is a position in the log, in eight bytes, and then a provenance as JSON. Both are part of the
// storage format. Every transaction that ended at or before the position has been read.
const positionBytes = 8

// provenance is what a capture has been reading. The log does not tell of every change to that.
type provenance struct {
	Database    string `json:"database"`
	Slot        string `json:"slot"`
	Publication string `json:"publication"`
	// Tables has each table under the name that the query knows it by.
	Tables map[string]storedTable `json:"tables"`
}

type storedTable struct {
	OID     uint32                  `json:"oid"`
	Columns map[string]storedColumn `json:"columns"`
	Leaves  []uint32                `json:"leaves"`
}

type storedColumn struct {
	Number   int    `json:"number"`
	Type     uint32 `json:"type"`
	Modifier int32  `json:"modifier"`
}

func encodeOffset(position pglogrepl.LSN, encodedProvenance []byte) []byte {
	offset := make([]byte, 0, positionBytes+len(encodedProvenance))
	return append(binary.BigEndian.AppendUint64(offset, uint64(position)), encodedProvenance...)
}

func positionOf(offset []byte) pglogrepl.LSN { return pglogrepl.LSN(binary.BigEndian.Uint64(offset)) }

func decodeOffset(offset []byte) (pglogrepl.LSN, *provenance, error) {
	p := &provenance{}
	if len(offset) < positionBytes || json.Unmarshal(offset[positionBytes:], p) != nil {
		return 0, nil, errors.New("the checkpoint's position in the log is unreadable")
	}
	return positionOf(offset), p, nil
}

func newStoredTable(d *description, wanted []column) storedTable {
	stored := storedTable{OID: d.OID, Columns: map[string]storedColumn{}}
	for _, c := range wanted {
		stored.Columns[c.Name] = storedColumn{Number: c.Number, Type: c.TypeOID, Modifier: c.Modifier}
	}
	for _, l := range d.Leaves {
		stored.Leaves = append(stored.Leaves, l.OID)
	}
	return stored
}

const startAgain = "drop the job or the view and create it again, to start from a new snapshot"

// compare returns an error if the rows that were read are no longer the table's. It reports whether
// partitions have brought or taken rows, of which the log says nothing.
func (was storedTable) compare(d *description, wanted []column) (rowsMoved bool, err error) {
	if was.OID != d.OID {
		return false, lasting("%s has been dropped and created again; %s", d.Name, startAgain)
	}
	for _, c := range wanted {
		stored, known := was.Columns[c.Name]
		switch {
		case !known:
			return false, lasting("column %s of %s was not read before; %s", c.Name, d.Name, startAgain)
		case stored.Number != c.Number:
			return false, lasting("column %s of %s has been dropped and added again; %s", c.Name, d.Name, startAgain)
		case !hasSameValues(stored, c.TypeOID, c.Modifier):
			return false, retyped(c.Name, d.Name)
		}
	}
	kept := 0
	for _, l := range d.Leaves {
		if slices.Contains(was.Leaves, l.OID) {
			kept++
		} else if l.Attached {
			return true, nil
		}
	}
	return kept < len(was.Leaves), nil
}

func retyped(column, table string) error {
	return lasting("the type of column %s of %s has changed, and the log lacks the converted values; %s",
		column, table, startAgain)
}
