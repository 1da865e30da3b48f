package rowlog

import (
	"runtime"

	"github.com/streamsql/streamsql/internal/vector"
)

// A log with Options.MoreKeys has its rows found by several keys. Key 0 is the one that every log has. Each
// further key has a column of hashes and of links in every chunk, and an index in the hot table.

// keyColumn is a chunk's part of a further key.
type keyColumn struct {
	hashes []Hash
	older  []Ref
}

// AppendKeyed is AppendUnpacked for a log with any number of keys. It takes a column of hashes for each, none NoKey.
func (l *Log) AppendKeyed(
	dst []Ref, packings []Packing, batch *vector.Batch, hashes [][]Hash, expiries []int64,
) ([]Ref, []Packing) {
	first := len(dst)
	dst, packings = l.AppendUnpacked(dst, packings, batch, hashes[0], expiries)
	for from := 0; from < batch.Len && len(hashes) > 1; {
		row := l.hot.row(dst[first+from])
		c, to := row.chunk, from+row.chunk.rows-int(row.at)
		for key, column := range hashes[1:] {
			c.addKey(key, column[from:to]...)
		}
		from = to
	}
	return dst, packings
}

// LinkKeyed is Link for a log with any number of keys.
func (l *Log) LinkKeyed(rows []Ref) {
	var keys [GroupRows]Hash
	for from := 0; from < len(rows); from += GroupRows {
		group := rows[from:min(from+GroupRows, len(rows))]
		for i, ref := range group {
			keys[i] = l.hot.row(ref).Key()
		}
		l.hot.link(group, keys[:len(group)])
		l.hot.linkMore(group)
	}
}

// addKey gives the next rows their hashes of a further key, counted from 0.
func (c *chunk) addKey(key int, hashes ...Hash) {
	if key == len(c.more) {
		c.more = append(c.more, keyColumn{make([]Hash, 0, cap(c.entries)), make([]Ref, 0, cap(c.entries))})
	}
	column := &c.more[key]
	column.hashes = append(column.hashes, hashes...)
	column.older = append(column.older, make([]Ref, len(hashes))...)
}

// keyLink returns a row's link in the chain of a key.
func (c *chunk) keyLink(key int, at uint32) *Ref {
	if key == 0 {
		return &c.entries[at].older
	}
	return &c.more[key-1].older[at]
}

func (t *table) keyIndex(key int) *index {
	if key == 0 {
		return &t.indexes[byKey]
	}
	return &t.more[key-1]
}

// linkMore puts those of up to GroupRows rows that are live at the heads of the chains of the further keys.
func (t *table) linkMore(refs []Ref) {
	for key := range t.more {
		var hashes [GroupRows]Hash
		x, oldest := &t.more[key], t.oldest()
		for i, ref := range refs {
			row := t.row(ref)
			hashes[i] = row.chunk.more[key].hashes[row.at]
		}
		runtime.KeepAlive(x.warm(hashes[:len(refs)]))
		for i, ref := range refs {
			if row := t.row(ref); row.chunk.entries[row.at].mark&deadMark == 0 {
				row.chunk.more[key].older[row.at] = x.exchange(hashes[i], ref, oldest)
			}
		}
	}
}

// moreKeysStart returns where the hashes of a further key begin, in the block of so many rows.
func (o Options) moreKeysStart(key, rows int) int {
	if o.IndexRecords {
		key++
	}
	return 4 * rows * (1 + key)
}

// keyHashes returns the whole column of a key's hashes.
func (b *body) keyHashes(options Options, key int) []byte {
	if key == 0 {
		return b.hashes(byKey)
	}
	return b.slice(&column{start: options.moreKeysStart(key-1, b.rows)}, 0, 4*b.rows)
}

// copyMoreKeys gives an excerpt the hashes of its rows' further keys.
func (b *body) copyMoreKeys(options Options, e *chunk) {
	for key := range options.MoreKeys {
		hashes := column{start: options.moreKeysStart(key, b.rows)}
		for _, at := range e.originRows {
			e.addKey(key, Hash(le.Uint32(b.slice(&hashes, 4*int(at), 4))))
		}
	}
}
