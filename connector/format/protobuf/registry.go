package protobuf

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/format/internal/confluent"
	"github.com/streamsql/streamsql/internal/vector"
)

// After the id of its schema, a message has the path to its type there: a count, and then the index of the type
// among those of the file, of the nested type within that, and so on. A count of 0 stands for the file's first type.

func appendPath(dst []byte, message protoreflect.MessageDescriptor) []byte {
	var path []int
	for isMessage := true; isMessage; message, isMessage = message.Parent().(protoreflect.MessageDescriptor) {
		path = append(path, message.Index())
	}
	if slices.Equal(path, []int{0}) {
		path = nil
	}
	dst = binary.AppendVarint(dst, int64(len(path)))
	for _, index := range slices.Backward(path) {
		dst = binary.AppendVarint(dst, int64(index))
	}
	return dst
}

var errBadPath = errors.New("the message does not name a type of its Protobuf schema")

func cutPath(body []byte) (path, rest []byte, err error) {
	count, at := binary.Varint(body)
	if at <= 0 || count < 0 {
		return nil, nil, errBadPath
	}
	for range count {
		_, size := binary.Varint(body[at:])
		if size <= 0 {
			return nil, nil, errBadPath
		}
		at += size
	}
	return body[:at], body[at:], nil
}

func withoutHeader(message []byte) ([]byte, error) {
	_, body, err := confluent.CutHeader(message)
	if err == nil {
		_, body, err = cutPath(body)
	}
	return body, err
}

// header returns what each message starts with. A schema from the table's file is registered.
func (c *codec) header(ctx context.Context, in format.Topic, found current) (_ []byte, err error) {
	switch {
	case c.file != "" && len(found.sources) == 0:
		return nil, fmt.Errorf("a descriptor set cannot be registered; set '%sschema-file' to the .proto file, "+
			"or remove it to write with the subject's latest schema", c.prefix)
	case c.file != "":
		schema, needs := found.forRegistry()
		found.id, err = c.registry.Register(ctx, in, schema, needs)
	}
	return appendPath(confluent.AppendHeader(nil, found.id), found.message), err
}

// readersByPath gives the reader of each type in a schema. A reader is compiled when it is first needed.
type readersByPath map[string]func() (*messageReader, error)

// registeredDecoder reads each message as the type that it names, and matches that to the columns by name.
type registeredDecoder struct {
	confluent.Readers[readersByPath]
	rows
}

func newRegisteredDecoder(
	registry *confluent.Registry, in format.Topic, given rows,
	compile func(protoreflect.MessageDescriptor) (*messageReader, error),
) *registeredDecoder {
	d := &registeredDecoder{rows: given}
	d.Registry, d.In = registry, in
	d.Compile = func(registered confluent.Schema) (readersByPath, error) {
		written, err := compileRegistered(registered)
		if err != nil {
			return nil, err
		}
		readers := readersByPath{}
		for _, message := range appendMessages(nil, written.files[0].Messages()) {
			readers[string(appendPath(nil, message))] = sync.OnceValues(func() (*messageReader, error) {
				return compile(message)
			})
		}
		readers["\x02\x00"] = readers["\x00"] // some writers spell out the path to the first type
		return readers, nil
	}
	return d
}

func (d *registeredDecoder) Decode(messages [][]byte) format.Messages {
	var s scratch
	find := d.Finder()
	return format.DecodeEach(messages, d.fields, d.kept, func(message []byte, columns []*vector.Vector) error {
		readers, body, err := find(message)
		if err != nil {
			return err
		}
		path, body, err := cutPath(body)
		compiled := readers[string(path)]
		if err != nil || compiled == nil {
			return errBadPath
		}
		reader, err := compiled()
		if err != nil {
			return err
		}
		return reader.read(&s, body, columns)
	})
}
