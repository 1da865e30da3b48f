package textio

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/streamsql/streamsql/internal/connector"
)

// position is a place in the text, with a checksum of everything before it. Its encoding is stored.
type position struct {
	Bytes, Lines int64
	Sum          uint32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (p position) after(text []byte, newline byte) position {
	return position{
		Bytes: p.Bytes + int64(len(text)),
		Lines: p.Lines + int64(bytes.Count(text, []byte{newline})),
		Sum:   crc32.Update(p.Sum, castagnoli, text),
	}
}

func (p position) encode() []byte {
	encoded, _ := binary.Append(nil, binary.LittleEndian, p) // fails only for types of no fixed size
	return encoded
}

// ErrChanged says that the text before an offset is not what it was.
var ErrChanged = errors.New("restore it, or DROP JOB to start again")

// Resume moves a new reader to an offset from one of its chunks, and checks all the text before it.
// If trusted is set, an input that can seek goes straight there.
func (r *Reader) Resume(ctx context.Context, offset []byte, trusted bool) error {
	var target position
	if _, err := binary.Decode(offset, binary.LittleEndian, &target); err != nil {
		return fmt.Errorf("%s: the saved offset is unreadable: %w", r.Name, err)
	}
	for r.stream == nil {
		if _, err := r.Stream(ctx); err != nil && !errors.Is(err, connector.ErrCaughtUp) {
			return err
		}
	}
	if seeker, ok := r.input.(io.Seeker); ok && trusted && target.Bytes > r.position.Bytes+int64(len(r.pending)) {
		_, err := seeker.Seek(target.Bytes-r.position.Bytes-int64(len(r.pending)), io.SeekCurrent)
		r.position, r.pending = target, r.pending[:0]
		return err
	}
	for r.position.Bytes < target.Bytes {
		if len(r.pending) == 0 && r.ended {
			return fmt.Errorf("%s is shorter than the %d bytes that the job has read of it; %w", r.Name, target.Bytes, ErrChanged)
		}
		r.drop(int(min(int64(len(r.pending)), target.Bytes-r.position.Bytes)))
		if len(r.pending) > 0 || r.position.Bytes == target.Bytes {
			break
		}
		if err := r.fill(ctx, pieceBytes); err != nil && !errors.Is(err, connector.ErrCaughtUp) {
			return err
		}
	}
	if r.position != target {
		return fmt.Errorf("%s has changed within the %d lines that the job has read of it; %w", r.Name, target.Lines, ErrChanged)
	}
	return nil
}

// IsVerbatim reports whether the text is a file's own bytes, neither compressed nor in another encoding.
func (r *Reader) IsVerbatim() bool {
	_, ok := r.input.(io.Seeker)
	return ok
}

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
