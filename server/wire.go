package server

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/sql"
)

const (
	// inputBytes is the size of a connection's read buffer. A longer message has one of its own.
	inputBytes = 16 << 10
	// outputBytes of results are collected before they are sent.
	outputBytes = 64 << 10
	// headerBytes are a message's type and its length, which counts itself.
	headerBytes, lengthBytes = 5, 4
	// lingerTime is how long a connection that is being ended waits for the client to take its last message.
	lingerTime = time.Second
)

// wire frames the messages of one connection. It does that itself, and leaves their contents to pgproto3, so that
// it can look ahead, stream COPY's data, and take memory only for the bytes that have come.
type wire struct {
	server *Server
	// life ends, with the reason, when the connection should.
	life context.Context
	stop context.CancelCauseFunc
	// raw is the socket, and socket is that or its TLS.
	raw, socket net.Conn

	in *bufio.Reader
	// unread is what is left of the current message, and held its share of the server's messageBytes.
	unread, held int
	// longest is the limit on a message that is read whole.
	longest int

	out []byte
	// unwritable is set once a write has failed, after which the client would not find the next message.
	unwritable bool
}

var errHungUp = errors.New("the client has gone")

// longestMessage leaves room for any statement that the parser takes.
func longestMessage(memoryLimit int64) int { return sql.LongestStatement(memoryLimit) + outputBytes }

// end has the connection end for a reason, unless it has one already, and returns the reason that stands.
func (w *wire) end(reason error) error {
	w.stop(reason)
	return context.Cause(w.life)
}

// readUntil sets the deadline of reads, or none for the zero time. It never lets an ended connection wait.
func (w *wire) readUntil(deadline time.Time) {
	_ = w.raw.SetReadDeadline(deadline) // it fails only on a closed socket, as the read will
	if w.life.Err() != nil {
		w.wakeReader()
	}
}

// wakeReader fails any read with a timeout, until the next readUntil. It may be called from any goroutine.
func (w *wire) wakeReader() { _ = w.raw.SetReadDeadline(time.Unix(1, 0)) }

func isTimeout(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }

// readFailed ends the connection, unless a read has only timed out, which leaves the input intact.
func (w *wire) readFailed(err error) error {
	if isTimeout(err) {
		return cmp.Or(context.Cause(w.life), err)
	}
	return w.end(errHungUp)
}

// peek passes the rest of the current message, and waits for the header of the next.
func (w *wire) peek() (header []byte, err error) {
	skipped, err := w.in.Discard(w.unread)
	w.unread -= skipped
	if err == nil {
		header, err = w.in.Peek(headerBytes)
	}
	if err != nil {
		return nil, w.readFailed(err)
	}
	return header, nil
}

// next starts a message, and returns its type.
func (w *wire) next() (kind byte, err error) {
	w.releaseMessage()
	header, err := w.peek()
	if err != nil {
		return 0, err
	}
	kind, length := header[0], int(int32(binary.BigEndian.Uint32(header[1:])))
	if length < lengthBytes {
		return 0, w.end(diag.ProtocolViolation.Errorf(0, "a message cannot have the length %d", length))
	}
	_, err = w.in.Discard(headerBytes)
	w.unread = length - lengthBytes
	return kind, err
}

func (w *wire) releaseMessage() {
	if w.held > 0 {
		w.server.messageBytes.Add(-int64(w.held))
		w.held = 0
	}
}

// body returns the rest of the current message, which is valid until the next read.
func (w *wire) body() ([]byte, error) {
	switch {
	case w.unread > w.longest:
		return nil, w.end(diag.LimitExceeded.Errorf(0, "a message of %s is longer than the limit of %s",
			humanize.IBytes(uint64(w.unread)), humanize.IBytes(uint64(w.longest))).
			WithHint("split the statement, or send its rows by COPY"))
	case w.unread > inputBytes:
		return w.longBody()
	}
	body, err := w.in.Peek(w.unread)
	if err != nil {
		return nil, w.readFailed(err)
	}
	_, err = w.in.Discard(w.unread)
	w.unread = 0
	return body, err
}

// longBody reads into a buffer that doubles. All such buffers together stay within half the memory limit.
func (w *wire) longBody() (body []byte, err error) {
	defer w.readUntil(time.Time{})
	for w.unread > 0 {
		if len(body) == cap(body) {
			more := min(w.unread, max(len(body), outputBytes))
			w.held += more
			if w.server.messageBytes.Add(int64(more)) > w.server.config.MemoryLimit/2 {
				return nil, w.end(diag.OutOfMemory.Errorf(0,
					"the long messages of all clients exceed the memory limit"))
			}
			body = slices.Grow(body, more)
		}
		w.readUntil(time.Now().Add(w.server.config.StallTimeout))
		n, err := w.readPart(body[len(body):cap(body)])
		if err != nil {
			return nil, w.end(diag.ProtocolViolation.Errorf(0, "the rest of a message did not come"))
		}
		body = body[:len(body)+n]
	}
	return body, nil
}

// readPart reads some more of the current message.
func (w *wire) readPart(into []byte) (int, error) {
	n, err := w.in.Read(into[:min(len(into), w.unread)])
	w.unread -= n
	if err != nil {
		return n, w.readFailed(err)
	}
	return n, nil
}

// decode reads the rest of the current message as one of a kind.
func (w *wire) decode(message pgproto3.FrontendMessage) error {
	body, err := w.body()
	if err != nil {
		return err
	}
	if err := message.Decode(body); err != nil {
		return w.end(diag.ProtocolViolation.Errorf(0, "a message is malformed: %v", err))
	}
	return nil
}

// awaitHangUp reports whether the client has closed its side, reading ahead as far as the buffer allows or until
// wakeReader.
func (w *wire) awaitHangUp() bool {
	for {
		if _, err := w.in.Peek(w.in.Buffered() + 1); err != nil {
			return !isTimeout(err) && !errors.Is(err, bufio.ErrBufferFull)
		}
	}
}

// send adds a message to the output. A failure, like that of any write, ends the connection.
func (w *wire) send(message pgproto3.BackendMessage) {
	out, err := message.Encode(w.out)
	if err != nil {
		w.stop(diag.LimitExceeded.Wrap(err))
		return
	}
	w.out = out
}

// beginMessage starts a message whose body the caller appends to out. It returns what endMessage needs.
func (w *wire) beginMessage(kind byte) (start int) {
	w.out = append(w.out, kind, 0, 0, 0, 0)
	return len(w.out) - lengthBytes
}

func (w *wire) endMessage(start int) {
	binary.BigEndian.PutUint32(w.out[start:], uint32(len(w.out)-start))
}

func (w *wire) flushIfFull() error {
	if len(w.out) < outputBytes {
		return nil
	}
	return w.flush()
}

// flush sends the output. It fails if the connection has ended.
func (w *wire) flush() error {
	for rest := w.out; len(rest) > 0 && !w.unwritable; {
		patience := w.server.config.StallTimeout
		_ = w.raw.SetWriteDeadline(time.Now().Add(patience))
		if w.life.Err() != nil {
			w.hurryWriter()
		}
		n, err := w.socket.Write(rest[:min(len(rest), 2*outputBytes)])
		if isTimeout(err) && w.life.Err() == nil {
			w.server.warn("the client at %s has read nothing of its result for %s, so its connection has been closed",
				w.raw.RemoteAddr(), patience)
		}
		if err != nil {
			w.unwritable = true
			w.stop(errHungUp)
		}
		rest = rest[n:]
	}
	w.out = w.out[:0]
	if cap(w.out) > 2*outputBytes {
		w.out = nil
	}
	return context.Cause(w.life)
}

// hurryWriter gives a write only as long as an ended connection has. It may be called from any goroutine.
func (w *wire) hurryWriter() { _ = w.raw.SetWriteDeadline(time.Now().Add(lingerTime)) }

// hangUp sends what is left and closes the socket. If the client may still be sending, it reads on for a moment:
// closing with unread input resets the connection, which would discard the last message.
func (w *wire) hangUp(linger bool) {
	_ = w.flush() // the connection has ended
	w.releaseMessage()
	if half, ok := w.socket.(interface{ CloseWrite() error }); ok && linger && !w.unwritable {
		_ = half.CloseWrite()
		_ = w.raw.SetReadDeadline(time.Now().Add(lingerTime))
		_, _ = io.Copy(io.Discard, w.raw)
	}
	if !w.unwritable {
		_ = w.socket.Close()
	}
	_ = w.raw.Close()
}
