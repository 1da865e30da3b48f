package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/sql"
)

// pieceBytes is about how much of a long script is in memory at once.
const pieceBytes = 1 << 20

// openScript is loadScript, except that it leaves a long file to be read while it runs.
func openScript(path string) (script, error) {
	info, err := os.Stat(path)
	if err != nil || path == "-" || !info.Mode().IsRegular() || info.Size() <= pieceBytes {
		return loadScript(path)
	}
	file, err := os.Open(path)
	if err != nil {
		return script{}, fmt.Errorf("cannot read the script: %w", err)
	}
	return script{name: path, unread: file}, nil
}

// runInput runs SQL as it arrives, a piece at a time. whole describes the input, and has no text.
//
// Standard input also runs when it pauses after a whole statement, so that another program can hold a
// conversation through a pipe.
func (r *runner) runInput(ctx context.Context, input io.Reader, whole script) error {
	const pause = 10 * time.Millisecond
	pending := &pendingSQL{runner: r, whole: whole, cutAt: pieceBytes}
	var paused <-chan time.Time
	for arrivals := readAhead(input); ; {
		var err error
		select {
		case <-ctx.Done():
			return ctx.Err()
		case next := <-arrivals:
			pending.text.Write(next.data)
			if errors.Is(next.err, io.EOF) {
				return pending.run(ctx, pending.text.Len(), whole.continued)
			} else if next.err != nil {
				return whole.place(fmt.Errorf("cannot read the SQL: %w", next.err))
			}
			if whole.unread == nil {
				paused = time.After(pause)
			}
			err = pending.runIfLong(ctx)
		case <-paused:
			text := pending.text.String()
			if (strings.HasSuffix(text, "\n") || strings.HasSuffix(text, ";")) && sql.Complete(text) {
				err = pending.run(ctx, len(text), false)
			}
		}
		if err != nil {
			return err
		}
	}
}

// pendingSQL is text that has been read and has not run.
type pendingSQL struct {
	runner *runner
	whole  script
	text   strings.Builder
	// cutAt is the length at which to look for whole statements. It grows with a long statement, which keeps
	// the looking linear.
	cutAt int
}

// run runs the text before end.
func (p *pendingSQL) run(ctx context.Context, end int, continued bool) error {
	text, piece := p.text.String(), p.whole
	piece.text, piece.continued, piece.unread = text[:end], continued, nil
	p.whole.linesBefore += strings.Count(piece.text, "\n")
	p.text.Reset()
	p.text.WriteString(text[end:])
	return p.runner.run(ctx, piece)
}

// runIfLong runs all but the last statement once there is enough text. If the last is already too long to be
// accepted, it has that refused without reading the rest, unless the statements after it are wanted.
func (p *pendingSQL) runIfLong(ctx context.Context) error {
	if p.text.Len() < p.cutAt {
		return nil
	}
	offset, length := sql.LastStatement(p.text.String())
	if offset > 0 {
		if err := p.run(ctx, offset, true); err != nil {
			return err
		}
	}
	if length > sql.LongestStatement(p.runner.session.Settings().MemoryLimit) && !p.runner.keepGoing {
		return p.run(ctx, p.text.Len(), true)
	}
	p.cutAt = max(pieceBytes, p.text.Len()*3/2)
	return nil
}

type arrival struct {
	data []byte
	err  error
}

// readAhead reads on a goroutine of its own, as a read cannot be cancelled.
func readAhead(input io.Reader) <-chan arrival {
	arrivals := make(chan arrival)
	go func() {
		for buffer := make([]byte, 64<<10); ; {
			n, err := input.Read(buffer)
			if arrivals <- (arrival{slices.Clone(buffer[:n]), err}); err != nil {
				return
			}
		}
	}()
	return arrivals
}
