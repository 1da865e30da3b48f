package console

import (
	"context"
	"errors"
	"io"

	"golang.org/x/text/encoding"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/format/formats"
	"github.com/streamsql/streamsql/connector/internal/textio"
	"github.com/streamsql/streamsql/internal/connector"
)

const stdinName = "standard input"

// NewStdin returns a connector that reads the process's standard input as it comes.
func NewStdin(options *connector.Options) connector.Connector {
	options.Required("format")
	name := options.Choice("format", "csv", formats.Names...)
	return stdin{format: formats.New(name, options, ""), charset: textio.ReadEncoding(options)}
}

type stdin struct {
	connector.Unsupported
	format  format.Format
	charset encoding.Encoding
}

func (s stdin) Traits() connector.Traits {
	traits := s.format.Traits()
	traits.Name, traits.Readable, traits.Endless, traits.Volatile = "stdin", true, true, true
	return traits
}

func (s stdin) OpenSource(_ context.Context, request connector.ReadRequest) (connector.Source, error) {
	if request.Stdin == nil {
		return nil, errors.New("standard input is not free for data: give the SQL as a script file or with -c")
	}
	return connector.FixedSource(stdinPartition{stdin: s, request: request}), nil
}

type stdinPartition struct {
	stdin
	request connector.ReadRequest
}

func (stdinPartition) Name() string { return stdinName }

// Open goes on from wherever the pipe is, since it cannot be read again.
func (p stdinPartition) Open(context.Context, []byte) (connector.Reader, error) {
	input := textio.Live(io.NopCloser(p.request.Stdin), p.charset)
	return textio.NewReader(input, textio.Decoding(stdinName, p.format, p.request)), nil
}
