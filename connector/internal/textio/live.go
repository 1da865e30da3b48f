package textio

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"time"

	"golang.org/x/text/encoding"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
)

const (
	// pumpBytes is the most that one read of a live input takes.
	pumpBytes = 64 << 10
	// grace is how long a live input may be silent before it counts as caught up. It lets a busy
	// writer fill whole pieces. A lone row is delayed by no more than this.
	grace = 500 * time.Microsecond
	// longestGather bounds how long a steady trickle is gathered into one piece.
	longestGather = 2 * time.Millisecond
)

// live turns a reader that blocks into an Input that does not, through a goroutine.
type live struct {
	source io.Closer
	reads  chan read
	closed chan struct{}
	// current is what is left of the latest read.
	current read
	// since is when the first byte came that has not been followed by ErrCaughtUp.
	since time.Time
}

type read struct {
	data []byte
	err  error
}

// Live returns the text of a pipe. Closing source should end a Read in progress; if it does not,
// a goroutine stays until that returns.
func Live(source io.ReadCloser, charset encoding.Encoding) Input {
	l := &live{source: source, reads: make(chan read, pieceBytes/pumpBytes), closed: make(chan struct{})}
	go func() { l.send(read{err: l.pump(source, charset)}) }()
	return l
}

func (l *live) pump(source io.Reader, charset encoding.Encoding) (err error) {
	defer diag.Recover(&err)
	t, err := newText(bufio.NewReaderSize(source, pumpBytes), charset)
	defer t.close()
	for buffer := make([]byte, pumpBytes); err == nil; {
		var n int
		n, err = t.Read(buffer)
		if n > 0 && !l.send(read{data: bytes.Clone(buffer[:n])}) {
			return io.EOF
		}
	}
	return err
}

func (l *live) send(r read) bool {
	select {
	case l.reads <- r:
		return true
	case <-l.closed:
		return false
	}
}

func (l *live) Read(p []byte) (int, error) {
	if len(l.current.data) == 0 && l.current.err == nil && !l.receive() {
		l.since = time.Time{}
		return 0, connector.ErrCaughtUp
	}
	if l.since.IsZero() {
		l.since = time.Now()
	}
	n := copy(p, l.current.data)
	l.current.data = l.current.data[n:]
	return n, l.current.err
}

func (l *live) receive() bool {
	select {
	case l.current = <-l.reads:
		return true
	default:
	}
	if l.since.IsZero() || time.Since(l.since) > longestGather {
		return false
	}
	select {
	case l.current = <-l.reads:
		return true
	case <-time.After(grace):
		return false
	}
}

func (l *live) Wait(ctx context.Context) error {
	select {
	case l.current = <-l.reads:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *live) Close() error {
	close(l.closed)
	return l.source.Close()
}
