package block

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/streamsql/streamsql/internal/diag"
)

// A stored block is its data and then a CRC-32C for each page of it, so that a reader of one row
// need not verify the rest. The sums are seeded with the block's ID and the page's number, which
// tells a misplaced page from the right one. Badger's own checks let most damage through.
const (
	pageSize = 1 << 10
	sumSize  = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrDamaged is stored data that is missing or is not what was written.
var ErrDamaged = diag.DataCorrupted.Wrap(errors.New("the database is corrupt"))

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s; restore the --db folder from a copy, or drop the table or job that is affected",
		ErrDamaged, fmt.Sprintf(format, args...))
}

func pageSum(id ID, page int, data []byte) uint32 {
	return crc32.Update(uint32(id)<<12+uint32(page), castagnoli, data[page*pageSize:min((page+1)*pageSize, len(data))])
}

func pagesIn(size int) int { return (size + pageSize - 1) / pageSize }

func sealedSize(size int) int { return size + sumSize*pagesIn(size) }

// seal appends the stored form of a block to dst.
func seal(dst []byte, id ID, data []byte) []byte {
	return appendSums(append(slices.Grow(dst, sealedSize(len(data))), data...), id, data)
}

func appendSums(dst []byte, id ID, data []byte) []byte {
	for page := range pagesIn(len(data)) {
		dst = binary.LittleEndian.AppendUint32(dst, pageSum(id, page, data))
	}
	return dst
}

// View is a block that is being read in place.
type View struct {
	id   ID
	data []byte
	sums []byte // nil if data is in memory and needs no checking
	// compressed, unless nil, fills in data as it is needed.
	compressed *decompression
}

// ViewOf wraps a block that has been read.
func ViewOf(data []byte) View { return View{data: data} }

// viewSealed calls use with the stored form of a block whose data has the given size.
func viewSealed(id ID, size int, sealed []byte, use func(View) error) error {
	if len(sealed) != sealedSize(size) {
		return viewCompressed(id, size, sealed, use)
	}
	return use(View{id: id, data: sealed[:size], sums: sealed[size:]})
}

// Len returns the size of the block.
func (v View) Len() int { return len(v.data) }

// Lasting reports whether slices stay valid after the callback that was given the view.
func (v View) Lasting() bool { return v.sums == nil }

// Slice verifies and returns bytes from to to-1, which must not be written to.
func (v View) Slice(from, to int) ([]byte, error) {
	if from < 0 || from > to || to > len(v.data) {
		return nil, damaged("block %d has no bytes %d to %d", v.id, from, to)
	}
	if v.compressed != nil && !v.compressed.decompress(from, to) {
		return nil, damaged("block %d fails its checksum", v.id)
	}
	if v.sums != nil {
		for page := from / pageSize; page < pagesIn(to); page++ {
			if pageSum(v.id, page, v.data) != binary.LittleEndian.Uint32(v.sums[page*sumSize:]) {
				return nil, damaged("block %d fails its checksum", v.id)
			}
		}
	}
	return v.data[from:to:to], nil
}
