package block

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
)

func readSealed(size int, sealed []byte, from, to int) (data []byte, err error) {
	err = viewSealed(7, size, sealed, func(view View) error {
		part, err := view.Slice(from, to)
		data = bytes.Clone(part)
		return err
	})
	return data, err
}

func TestACompressedBlockReadsBackOrIsDamaged(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{300, frameSize, frameSize + 1, 5*frameSize - 3, 40 * frameSize} {
		data := make([]byte, size)
		for range size / 50 {
			data[random.IntN(size)] = byte(random.Uint32())
		}
		sealed := sealCompressed(nil, 7, data)
		if size > frameSize+1 && len(sealed) > size/2 {
			t.Errorf("%d bytes became %d", size, len(sealed))
		}
		for range 200 {
			from := random.IntN(size)
			to := from + random.IntN(size-from+1)
			if got, err := readSealed(size, sealed, from, to); err != nil || !bytes.Equal(got, data[from:to]) {
				t.Fatalf("bytes %d to %d of %d differ: %v", from, to, size, err)
			}
			flipped := slices.Clone(sealed)
			flipped[random.IntN(len(flipped))] ^= 1 << random.IntN(8)
			for _, broken := range [][]byte{flipped, sealed[:random.IntN(len(sealed))]} {
				// A flip may change which run of zeros a frame copies, and so change nothing.
				got, err := readSealed(size, broken, 0, size)
				if !errors.Is(err, ErrDamaged) && !bytes.Equal(got, data) {
					t.Fatalf("a damaged block of %d bytes gave other data: %v", size, err)
				}
			}
		}
	}
}

func TestRandomBytesAreStoredPlain(t *testing.T) {
	data := content(1, 10*frameSize)
	if !bytes.Equal(sealCompressed(nil, 7, data), seal(nil, 7, data)) {
		t.Error("the block was compressed")
	}
}
