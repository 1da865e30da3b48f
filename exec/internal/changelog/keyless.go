package changelog

import (
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// keyless keeps the live rows of a table without a key. A retraction finds its row by the physical columns
// alone, and is passed on with the metadata and computed values that the row came with.
//
// Rows with equal physical columns form a stack. Under identityPrefix and a hash of those columns, the map
// has the number of rows below the top (a uvarint) and then the top row. A lower row is under the same key
// followed by its own such number. Format 1 counted rows under their own encoding; those entries are only
// ever removed.
type keyless struct {
	*feed
	live     *state.Map
	physical []int
	// identities has the key of each row of the current batch.
	identities []identity
	key, value []byte
	// unpaired is set if the last change was a -U that found no row.
	unpaired bool
}

// identityPrefix starts no encoded row, as it is a zero spelt with too many bytes.
const identityPrefix = "\x80\x00"

type identity [len(identityPrefix) + 16]byte

func rowOfKeyless(value []byte) []byte {
	_, width := binary.Uvarint(value)
	return value[width:]
}

func newKeyless(f *feed, live *state.Map) *keyless {
	physical := f.places(func(ordinal int) bool { return f.table.Columns[ordinal].Physical() })
	slices.SortFunc(physical, func(a, b int) int { return f.ordinals[a] - f.ordinals[b] })
	return &keyless{feed: f, live: live, physical: physical}
}

func (k *keyless) apply(batch *vector.Batch, out *flow.Output) error {
	physical := batch.Pick(k.physical)
	k.identities = slices.Grow(k.identities[:0], batch.Len)[:batch.Len]
	for row := range batch.Len {
		k.value = vector.AppendRow(k.value[:0], physical, row)
		hash := xxh3.Hash128(k.value).Bytes()
		copy(k.identities[row][copy(k.identities[row][:], identityPrefix):], hash[:])
	}
	key := func(dst []byte, row int) []byte { return append(dst, k.identities[row][:]...) }
	if err := k.live.Prefetch(batch.Len, key); err != nil {
		return err
	}
	for row := range batch.Len {
		change := k.push
		if batch.Kind(row).Retracts() {
			change = k.pop
		}
		if err := change(batch, row, out); err != nil {
			return err
		}
	}
	return k.live.Trim()
}

// lowerKey returns the key of the row that has so many others below it, and is not the top of its stack.
func (k *keyless) lowerKey(row int, below uint64) []byte {
	k.key = binary.AppendUvarint(append(k.key[:0], k.identities[row][:]...), below)
	return k.key
}

func (k *keyless) push(batch *vector.Batch, row int, out *flow.Output) error {
	top, found, err := k.live.Get(k.identities[row][:])
	if err != nil {
		return err
	}
	var below uint64
	if found {
		below, _ = binary.Uvarint(top)
		k.value = append(k.value[:0], top...)
		k.live.Put(k.lowerKey(row, below), k.value)
		below++
	}
	k.value = binary.AppendUvarint(k.value[:0], below)
	start := len(k.value)
	k.value = vector.AppendRow(k.value, batch.Columns[:k.shown], row)
	k.live.Put(k.identities[row][:], k.value)
	kind := batch.Kind(row)
	if k.unpaired {
		kind, k.unpaired = vector.Insert, false
	}
	return out.AddEncoded(kind, k.value[start:], batch.Positions[row])
}

func (k *keyless) pop(batch *vector.Batch, row int, out *flow.Output) error {
	top, found, err := k.live.Get(k.identities[row][:])
	if err != nil {
		return err
	}
	if !found {
		return k.popCounted(batch, row, out)
	}
	below, width := binary.Uvarint(top)
	if err := out.AddEncoded(batch.Kind(row), top[width:], batch.Positions[row]); err != nil {
		return err
	}
	if below == 0 {
		k.live.Delete(k.identities[row][:])
		return nil
	}
	next, _, err := k.live.Get(k.lowerKey(row, below-1))
	k.value = append(k.value[:0], next...)
	k.live.Delete(k.key)
	k.live.Put(k.identities[row][:], k.value)
	return err
}

// popCounted retracts a row that was counted in format 1, or else reports that there is no such row.
func (k *keyless) popCounted(batch *vector.Batch, row int, out *flow.Output) error {
	// If a column cannot be computed from these values, no stored row has them.
	if whole, err := k.compute(batch.Slice(row, row+1), func(int) bool { return true }); err == nil {
		k.value = vector.AppendRow(k.value[:0], whole.Columns[:k.shown], 0)
		counted := multiset{counts: k.live}
		found, err := counted.add(k.value, -1)
		if err != nil {
			return err
		}
		if found {
			return out.AddEncoded(batch.Kind(row), k.value, batch.Positions[row])
		}
	}
	k.unpaired = batch.Kind(row) == vector.UpdateBefore
	problem := "a change removes a row that is not there: " + k.spell(batch, row, k.physical)
	if slices.ContainsFunc(k.physical, func(i int) bool { return isFiller(batch.Columns[i], row) }) &&
		len(k.physical) > 1 {
		return k.refuse(problem, "it is left out",
			"if it holds only the row's key, declare the table's PRIMARY KEY or, "+replicaIdentity)
	}
	k.notify("unmatched", problem+"; it is left out")
	return nil
}

// isFiller reports whether a value is NULL, zero or empty, as those are that a source sends when it knows
// only a row's key.
func isFiller(column *vector.Vector, row int) bool {
	value := column.Value(row)
	return value.Int == 0 && value.Float == 0 && value.Decimal == decimal.Int128{} && value.Bytes == "" &&
		value.Fields == nil
}
