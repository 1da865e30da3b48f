package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"

	pq "github.com/parquet-go/parquet-go"
	pqformat "github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

var errPageSize = errors.New("it is not of the size that its header gives")

// decompress fills dst exactly.
func decompress(codec pqformat.CompressionCodec, dst, src []byte) error {
	switch {
	case codec == pqformat.Lz4 && decompressHadoopLZ4(dst, src):
		return nil
	case codec == pqformat.Lz4 || codec == pqformat.Lz4Raw:
		// Early versions of Arrow wrote a bare block under the number of Hadoop's codec.
		return decompressLZ4(dst, src)
	}
	plain, err := pq.LookupCompressionCodec(codec).Decode(dst, src)
	switch {
	case err != nil:
		return err
	case len(plain) != len(dst):
		return errPageSize
	case len(dst) > 0 && &plain[0] != &dst[0]:
		copy(dst, plain)
	}
	return nil
}

func decompressLZ4(dst, src []byte) error {
	n, err := lz4.UncompressBlock(src, dst)
	if err == nil && n != len(dst) {
		return errPageSize
	}
	return err
}

// decompressHadoopLZ4 reads Hadoop's framing: runs, each of which has its plain length and then one or more
// blocks, each after its own length. The lengths take four bytes, the highest first.
func decompressHadoopLZ4(dst, src []byte) (ok bool) {
	input := bytes.NewBuffer(src)
	length := func() int {
		if input.Len() < 4 {
			return -1
		}
		return int(binary.BigEndian.Uint32(input.Next(4)))
	}
	for input.Len() > 0 {
		run := length()
		if run < 0 || run > len(dst) {
			return false
		}
		for run > 0 {
			block := length()
			if block < 0 || block > input.Len() {
				return false
			}
			n, err := lz4.UncompressBlock(input.Next(block), dst[:run])
			if err != nil {
				return false
			}
			dst, run = dst[n:], run-n
		}
	}
	return len(dst) == 0
}
