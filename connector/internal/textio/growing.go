package textio

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/text/encoding"

	"github.com/streamsql/streamsql/internal/connector"
)

// reopenDelay keeps a compressed file that is written slowly from being decompressed over and over.
const reopenDelay = time.Second

// GrowingFile is a file whose Read returns connector.ErrCaughtUp at its present end. Its Seek need
// support only io.SeekCurrent.
type GrowingFile interface {
	io.ReadSeekCloser
	// Wait returns when Read has something new to say, or ctx ends.
	Wait(ctx context.Context) error
}

// ErrReopen says that a compressed file which was cut short has grown. A decompressor cannot go on after
// it has run out of input, so a new Reader must resume at this one's offset.
var ErrReopen = errors.New("the compressed file has grown")

// growing is the text of a GrowingFile. Compressed text ends where its stream is complete.
type growing struct {
	file    GrowingFile
	charset encoding.Encoding
	// text is nil until the file is long enough to tell how it is encoded.
	text Input
	// finite makes the file's present end pass for its end, and ranOut records that it was reached.
	finite, ranOut bool
	// fileErr is a failure of the file itself, which a decompressor would report as damage.
	fileErr error
	// stopped is what a decompressor ended with: io.EOF, or connector.ErrCaughtUp if it was cut short.
	stopped error
}

// Growing returns the text of a file that is still being written, and takes over closing it. It says
// that it has caught up only when it has given all that the file holds.
func Growing(file GrowingFile, charset encoding.Encoding) Input {
	return &growing{file: file, charset: charset}
}

func (g *growing) Read(p []byte) (int, error) {
	if g.stopped != nil {
		return 0, g.stopped
	}
	if g.text == nil {
		if err := g.begin(); err != nil {
			return 0, g.stopAt(err)
		}
	}
	n, err := g.text.Read(p)
	if err != nil && n > 0 && g.finite {
		return n, nil // a decompressor returns its error again
	}
	return n, g.stopAt(err)
}

// stopAt frees the decompressor if an error comes from its having run out of input.
func (g *growing) stopAt(err error) error {
	if err == nil || !g.finite {
		return err
	}
	if !g.ranOut {
		return cmp.Or(g.fileErr, err)
	}
	g.stopped = connector.ErrCaughtUp
	if errors.Is(err, io.EOF) {
		g.stopped = io.EOF
	}
	if g.text != nil {
		_ = g.text.Close() // it closes nothing but the decompressor
		g.text = nil
	}
	return g.stopped
}

func (g *growing) begin() error {
	var head [len(zstdMagic)]byte
	n, err := io.ReadFull(g.file, head[:])
	if _, err := g.file.Seek(-int64(n), io.SeekCurrent); err != nil {
		return err
	}
	tooShort := errors.Is(err, connector.ErrCaughtUp) && !bytes.Contains(head[:n], []byte("\n"))
	if tooShort || n == 0 {
		return err
	}
	g.finite = true
	opened, err := Finite(rawBytes{g}, g.charset)
	if err != nil {
		return err
	}
	whole, transformed := opened.(finite)
	g.text, g.finite = opened, transformed && whole.compressed
	return nil
}

func (g *growing) Wait(ctx context.Context) error {
	if err := g.file.Wait(ctx); err != nil || g.stopped == nil {
		return err
	}
	select {
	case <-time.After(reopenDelay):
		return ErrReopen
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g *growing) Close() error {
	if g.text != nil {
		_ = g.text.Close() // it closes nothing but the decompressor
	}
	return g.file.Close()
}

// rawBytes is the file as a growing input's decoders see it.
type rawBytes struct{ of *growing }

func (r rawBytes) Read(p []byte) (int, error) {
	n, err := r.of.file.Read(p)
	if r.of.finite && errors.Is(err, connector.ErrCaughtUp) {
		r.of.ranOut = true
		return n, io.EOF
	}
	if !errors.Is(err, io.EOF) {
		r.of.fileErr = err
	}
	return n, err
}

func (r rawBytes) Seek(offset int64, whence int) (int64, error) {
	return r.of.file.Seek(offset, whence)
}

func (rawBytes) Close() error { return nil }
