package match

import (
	"bytes"
	"hash/maphash"
)

// futures remembers the threads that one row has made, by what decides their future: their place, and the slots that
// conditions read. Of two threads with one future only the first can win, so the second need not be kept.
//
// That holds `A*? B*? C*? D` to a thread for each variable. It only saves work, so the table is of a fixed size and
// may forget.
type futures struct {
	entries [256]struct {
		era    uint64
		future []byte
	}
	era uint64
}

// longestFuture bounds the table's memory.
const longestFuture = 128

var futureSeed = maphash.MakeSeed()

func (f *futures) forget() { f.era++ }

// has reports whether a future has been seen since forget, and notes it.
func (f *futures) has(future []byte) bool {
	if len(future) > longestFuture {
		return false
	}
	entry := &f.entries[maphash.Bytes(futureSeed, future)%uint64(len(f.entries))]
	if entry.era == f.era && bytes.Equal(entry.future, future) {
		return true
	}
	entry.era, entry.future = f.era, append(entry.future[:0], future...)
	return false
}
