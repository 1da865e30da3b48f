package avro

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/avro/ocf"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// blockBytes is the size at which a block is ended, before it is compressed. Java's writers use the same.
const blockBytes = 64000

// Writer writes one container file.
type Writer struct {
	output io.Writer
	write  rowWriter
	codec  ocf.Codec // nil for none
	marker [markerBytes]byte
	// pending has the records of the next block.
	pending []byte
	records int
}

// NewWriter writes a file's header.
func (f Files) NewWriter(output io.Writer, layout connector.Layout) (*Writer, error) {
	written, err := f.schemaOf(layout)
	if err != nil {
		return nil, err
	}
	w := &Writer{output: output}
	w.write, err = writeRows(written.root, layout.Fields)
	if err != nil {
		return nil, err
	}
	w.codec, err = newCodec(f.codec)
	if err != nil {
		return nil, err
	}
	_, _ = rand.Read(w.marker[:]) // it never fails
	header := appendLong([]byte(Magic), 2)
	for _, text := range []string{schemaKey, written.text, codecKey, f.codec} {
		header = appendBytes(header, []byte(text))
	}
	_, err = output.Write(append(appendLong(header, 0), w.marker[:]...))
	return w, err
}

// Write adds rows.
func (w *Writer) Write(rows *vector.Batch) error {
	for row := range rows.Len {
		longer, err := w.write(w.pending, rows.Columns, row)
		if err != nil {
			return err
		}
		w.pending, w.records = longer, w.records+1
		if len(w.pending) >= blockBytes || w.records == emptyEntries {
			if err := w.endBlock(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Writer) endBlock() (err error) {
	if w.records == 0 {
		return nil
	}
	stored := w.pending
	if w.codec != nil {
		stored, err = w.codec.Compress(stored)
		if err != nil {
			return err
		}
	}
	_, err = w.output.Write(append(appendBytes(appendLong(nil, w.records), stored), w.marker[:]...))
	w.pending, w.records = w.pending[:0], 0
	return err
}

// Copy adds the records of a file that has passed CheckSchema, to a writer that is given no rows.
func (w *Writer) Copy(from *Reader) error {
	for {
		b, err := from.container.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			w.pending, err = from.container.contents(b)
		}
		if err != nil {
			return from.named(err)
		}
		w.records = int(b.records)
		if err := w.endBlock(); err != nil {
			return err
		}
	}
}

// Close writes the last block.
func (w *Writer) Close() error { return w.endBlock() }

// CheckSchema refuses a file whose records are not encoded as a table's would be.
func (r *Reader) CheckSchema(layout connector.Layout) error {
	ours, err := r.schemaOf(layout)
	if err != nil {
		return err
	}
	// The canonical form leaves out logical types, which the columns show.
	theirs, exact := r.container.schema, mapping{}
	if !bytes.Equal(ours.parsed.Canonical(), theirs.parsed.Canonical()) ||
		!types.Row(exact.columns(ours.root)...).Equal(types.Row(exact.columns(theirs.root)...)) {
		return fmt.Errorf("%s has another Avro schema than this table, so rows cannot be added to it; "+
			"use INSERT OVERWRITE, or another path", r.file.Name())
	}
	return nil
}
