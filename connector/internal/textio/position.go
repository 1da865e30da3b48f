package textio

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/streamsql/streamsql/internal/connector"
)

// checkedBlock is the length of a file's head, and the least length of its tail, for CheckEnds.
const checkedBlock = 64 << 10

// position is a place in the text, with a checksum of everything before it. Its encoding is stored.
type position struct {
	Bytes, Lines int64
	Sum          uint32
	// These are what Sum was at three multiples of checkedBlock: the first, the last but one, and the
	// last. They let the head and the tail be checked alone. Storage format 1 lacks them.
	HeadSum, TailSum, BlockSum uint32
}

const positionBytes = 32

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (p position) after(text []byte, newline byte) position {
	p.Lines += int64(bytes.Count(text, []byte{newline}))
	for len(text) > 0 {
		n := min(int64(len(text)), checkedBlock-p.Bytes%checkedBlock)
		p.Bytes, p.Sum, text = p.Bytes+n, crc32.Update(p.Sum, castagnoli, text[:n]), text[n:]
		if p.Bytes%checkedBlock == 0 {
			p.TailSum, p.BlockSum = p.BlockSum, p.Sum
		}
		if p.Bytes == checkedBlock {
			p.HeadSum = p.Sum
		}
	}
	return p
}

// tailStart returns the place at which the checksum was TailSum, without its count of lines.
func (p position) tailStart() position {
	return position{Bytes: (p.Bytes/checkedBlock - 1) * checkedBlock, Sum: p.TailSum}
}

func (p position) encode() []byte {
	encoded, _ := binary.Append(nil, binary.LittleEndian, p) // fails only for types of no fixed size
	return encoded
}

// decodePosition leaves zero the sums that an offset of storage format 1 lacks.
func decodePosition(offset []byte) (p position, err error) {
	const format1Bytes = 20
	if len(offset) == format1Bytes {
		offset = append(slices.Clone(offset), make([]byte, positionBytes-format1Bytes)...)
	}
	_, err = binary.Decode(offset, binary.LittleEndian, &p)
	return p, err
}

// ErrChanged says that the text before an offset is not what it was.
var ErrChanged = errors.New("restore it, or DROP JOB to start again")

// Check says how much of the text before an offset is read again and compared. Compressed or transcoded
// text cannot be skipped, and so is always checked whole.
type Check uint8

// The checks.
const (
	CheckAll  Check = iota
	CheckEnds       // the first 64 KiB, and the last 64 to 128 KiB
	CheckNothing
)

// Offset returns the offset after the pieces cut so far, or nil if there have been no records.
func (r *Reader) Offset() []byte {
	if r.position.Bytes == r.first {
		return nil
	}
	return r.position.encode()
}

// Resume moves a new reader to an offset from one of its chunks.
func (r *Reader) Resume(ctx context.Context, offset []byte, check Check) error {
	target, err := decodePosition(offset)
	if err != nil {
		return fmt.Errorf("%s: the saved offset is unreadable: %w", r.Name, err)
	}
	if len(offset) < positionBytes {
		check = CheckAll
	}
	if target.Bytes == 0 {
		return nil
	}
	switch same, err := r.reach(ctx, target, check); {
	case errors.Is(err, io.EOF), errors.Is(err, connector.ErrCaughtUp):
		return fmt.Errorf("%s is shorter than the %d bytes that the job has read of it; %w",
			r.Name, target.Bytes, ErrChanged)
	case err == nil && !same:
		return fmt.Errorf("%s has changed within the %d lines that the job has read of it; %w",
			r.Name, target.Lines, ErrChanged)
	default:
		return err
	}
}

// reach moves to a position, and reports whether the text that it checked on the way is as it was.
func (r *Reader) reach(ctx context.Context, target position, check Check) (same bool, err error) {
	if _, err := r.Stream(ctx); err != nil {
		return false, err
	}
	switch canSkip := r.IsVerbatim() && target.tailStart().Bytes > max(r.position.Bytes, checkedBlock); {
	case canSkip && check == CheckNothing:
		return true, r.skipTo(target)
	case canSkip && check == CheckEnds:
		if err := r.readTo(ctx, checkedBlock); err != nil || r.position.HeadSum != target.HeadSum {
			return false, err
		}
		if err := r.skipTo(target.tailStart()); err != nil {
			return false, err
		}
		err = r.readTo(ctx, target.Bytes)
		same, r.position = r.position.Sum == target.Sum, target
		return same, err
	default:
		err = r.readTo(ctx, target.Bytes)
		return r.position.Bytes == target.Bytes && r.position.Sum == target.Sum, err
	}
}

// readTo passes over the text up to a number of bytes, adding it to the checksum.
func (r *Reader) readTo(ctx context.Context, end int64) error {
	for r.position.Bytes < end {
		switch left := end - r.position.Bytes; {
		case len(r.pending) > 0:
			r.drop(int(min(int64(len(r.pending)), left)))
		case r.ended:
			return io.EOF
		default:
			if err := r.fill(ctx, int(min(left, pieceBytes))); err != nil {
				return err
			}
		}
	}
	return nil
}

// skipTo moves a verbatim input on to a position, without reading what lies between.
func (r *Reader) skipTo(target position) error {
	_, err := r.seeker().Seek(target.Bytes-r.position.Bytes-int64(len(r.pending)), io.SeekCurrent)
	r.position, r.pending, r.ended = target, r.pending[:0], false
	return err
}

// seeker returns nil unless the text is verbatim.
func (r *Reader) seeker() io.Seeker {
	input := r.input
	if followed, ok := input.(*growing); ok {
		input = followed.text
	}
	seeker, _ := input.(io.Seeker)
	return seeker
}

// IsVerbatim reports whether the text is a file's own bytes, neither compressed nor in another encoding.
func (r *Reader) IsVerbatim() bool { return r.seeker() != nil }

// EndsMidLine reads a finite input to its end, and reports whether text follows its last line end.
func (r *Reader) EndsMidLine(ctx context.Context) (bool, error) {
	for !r.ended {
		r.pending = append(r.pending[:0], r.pending[max(0, len(r.pending)-1):]...)
		if err := r.fill(ctx, pieceBytes); err != nil {
			return false, err
		}
	}
	if len(r.pending) == 0 {
		return r.position.Bytes > 0 && r.position.Lines == 0, nil
	}
	return r.pending[len(r.pending)-1] != '\n', nil
}
