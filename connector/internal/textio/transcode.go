package textio

import (
	"bufio"
	"errors"
	"io"

	"golang.org/x/text/transform"
)

// transcoder is a transform.Reader that can go on after an error, as it must when a growing file has
// caught up. A character that is cut off waits for its other bytes.
type transcoder struct {
	source      *bufio.Reader
	transformer transform.Transformer
	buffer      [4096]byte
	decoded     []byte
}

func newTranscoder(source *bufio.Reader, transformer transform.Transformer) *transcoder {
	return &transcoder{source: source, transformer: transformer}
}

func (t *transcoder) Read(p []byte) (int, error) {
	for need := 1; len(t.decoded) == 0; {
		_, readErr := t.source.Peek(need)
		raw, _ := t.source.Peek(t.source.Buffered())
		written, used, err := t.transformer.Transform(t.buffer[:], raw, errors.Is(readErr, io.EOF))
		_, _ = t.source.Discard(used) // they are in the buffer
		t.decoded, need = t.buffer[:written], len(raw)-used+1
		switch {
		case written > 0:
		case err != nil && !errors.Is(err, transform.ErrShortSrc):
			return 0, err
		case readErr != nil:
			return 0, readErr
		}
	}
	n := copy(p, t.decoded)
	t.decoded = t.decoded[n:]
	return n, nil
}
