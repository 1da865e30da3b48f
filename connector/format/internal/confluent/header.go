package confluent

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"

	"github.com/streamsql/streamsql/connector/format"
)

// A message starts with a zero byte and its schema's id.
const headerBytes = 5

// AppendHeader begins a message.
func AppendHeader(dst []byte, id int) []byte {
	return binary.BigEndian.AppendUint32(append(dst, 0), uint32(id))
}

var errNoHeader = errors.New("the message does not start with the id of a schema, " +
	"so it was not written with a schema registry")

// CutHeader returns the id of a message's schema, and what follows it.
func CutHeader(message []byte) (id int, body []byte, err error) {
	if len(message) < headerBytes || message[0] != 0 {
		return 0, nil, errNoHeader
	}
	return int(binary.BigEndian.Uint32(message[1:])), message[headerBytes:], nil
}

// Readers keeps what reads the messages of each schema. It is a format.Learner, and is safe for concurrent use.
type Readers[R any] struct {
	Registry *Registry
	In       format.Topic
	// Compile makes the reader of a schema. If it fails, each message with that schema is unreadable.
	Compile func(Schema) (R, error)

	known sync.Map // of *compiled[R] by id
}

type compiled[R any] struct {
	reader R
	fault  error
}

// Learn fetches the schemas that are new. One that the registry did not have is asked for again.
func (r *Readers[R]) Learn(ctx context.Context, messages [][]byte) error {
	seen, last := map[int]bool{}, -1
	for _, message := range messages {
		id, _, err := CutHeader(message)
		if err != nil || id == last || seen[id] {
			continue
		}
		seen[id], last = true, id
		if known, ok := r.known.Load(id); ok && !errors.Is(known.(*compiled[R]).fault, ErrNotFound) {
			continue
		}
		var result compiled[R]
		switch schema, err := r.Registry.byID(ctx, r.In, id); {
		case errors.Is(err, ErrNotFound):
			result.fault = err
		case err != nil:
			return err
		default:
			result.reader, result.fault = r.Compile(schema)
		}
		r.known.Store(id, &result)
	}
	return nil
}

// Finder returns a function, for one goroutine, that gives the reader of a message and the message's body.
func (r *Readers[R]) Finder() func(message []byte) (reader R, body []byte, err error) {
	lastID, last := -1, (*compiled[R])(nil)
	return func(message []byte) (reader R, body []byte, err error) {
		id, body, err := CutHeader(message)
		if err != nil {
			return reader, nil, err
		}
		if id != lastID {
			known, _ := r.known.Load(id)
			lastID, last = id, known.(*compiled[R])
		}
		return last.reader, body, last.fault
	}
}
