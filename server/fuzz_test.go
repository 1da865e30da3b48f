package server

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/diag"
)

// scriptedSocket gives some input and then ends, and keeps what it is sent.
type scriptedSocket struct {
	net.Conn
	input  io.Reader
	output bytes.Buffer
}

func (s *scriptedSocket) Read(into []byte) (int, error)  { return s.input.Read(into) }
func (*scriptedSocket) SetReadDeadline(time.Time) error  { return nil }
func (*scriptedSocket) SetWriteDeadline(time.Time) error { return nil }
func (*scriptedSocket) Close() error                     { return nil }

func (s *scriptedSocket) Write(data []byte) (int, error) {
	if s.output.Len() > 1<<20 {
		return 0, os.ErrClosed
	}
	return s.output.Write(data)
}

func encodeAll(f *testing.F, messages ...pgproto3.FrontendMessage) (encoded []byte) {
	for _, message := range messages {
		var err error
		encoded, err = message.Encode(encoded)
		must(f, err)
	}
	return encoded
}

// Whatever a client sends, before or after it has logged in, the connection ends, meets no internal error, and
// answers with whole messages. The session is a confined one, on a database of its own.
func FuzzMessages(f *testing.F) {
	f.Add(false, encodeAll(f, &pgproto3.SSLRequest{},
		&pgproto3.StartupMessage{
			ProtocolVersion: pgproto3.ProtocolVersion32, Parameters: map[string]string{"user": Owner},
		},
		&pgproto3.SASLInitialResponse{AuthMechanism: plainMechanism, Data: []byte("n,,n=,r=abc")},
		&pgproto3.SASLResponse{Data: []byte("c=biws,r=abc,p=YWJj")}))
	f.Add(false, encodeAll(f, &pgproto3.CancelRequest{ProcessID: 1, SecretKey: []byte("abcd")}))
	create := &pgproto3.Query{
		String: "CREATE TEMPORARY TABLE t (a ARRAY<DECIMAL(9, 2)>, b BYTES, s TIMESTAMP(3), m MAP<STRING, INT>)",
	}
	f.Add(true, encodeAll(f, create, &pgproto3.Query{String: "COPY t FROM STDIN CSV"},
		&pgproto3.CopyData{Data: []byte(`"{1,""2""}",\x01,2024-01-01,"{""a"":1}"` + "\n")}, &pgproto3.CopyDone{},
		&pgproto3.Query{String: "SET TimeZone TO 'GMT+1'; COPY t TO STDOUT"}))
	f.Add(true, encodeAll(f, create, &pgproto3.Query{String: "COPY t (b) FROM STDIN BINARY"},
		&pgproto3.CopyData{Data: []byte("PGCOPY\n\xff\r\n\x00" +
			"\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x01a")},
		&pgproto3.CopyDone{}))
	numeric := "\x00\x02\x00\x00\x40\x00\x00\x02\x00\x01\x13\x88"
	array := "\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x06\xa4\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x0c" +
		numeric
	f.Add(true, encodeAll(f,
		&pgproto3.Parse{Name: "s", Query: "SELECT $1, $2, $3, $4", ParameterOIDs: []uint32{1700, 1231, 1186, 1009}},
		&pgproto3.Describe{ObjectType: 'S', Name: "s"},
		&pgproto3.Bind{
			PreparedStatement: "s", ParameterFormatCodes: []int16{1, 1, 0, 0}, ResultFormatCodes: []int16{1},
			Parameters: [][]byte{[]byte(numeric), []byte(array), []byte("1 day -2:03"), []byte(`{a,"b\"",NULL}`)},
		},
		&pgproto3.Execute{MaxRows: 1}, &pgproto3.Flush{}, &pgproto3.Close{ObjectType: 'P'}, &pgproto3.Sync{}))

	s := startServer(f, Config{})
	f.Fuzz(func(t *testing.T, loggedIn bool, input []byte) {
		socket := &scriptedSocket{input: bytes.NewReader(input)}
		c := s.arrive(socket)
		defer time.AfterFunc(time.Second, func() { c.stop(context.Canceled) }).Stop()
		var err error
		if loggedIn {
			c.longest, c.options = 1<<20, engine.SessionOptions{Notify: c.notices.add, Confined: true}
			for err = c.openSession(); err == nil; {
				err = c.handleNext()
			}
		} else {
			err = c.logIn()
		}
		if err == nil {
			t.Fatal("the client has logged in without a password")
		}
		c.closeSession()
		c.hangUp(false)
		s.leave(c)
		output := socket.output.Bytes()
		if !loggedIn {
			output = bytes.TrimLeft(output, "N") // the answers to requests for encryption
		}
		if !c.unwritable {
			checkAnswers(t, output)
		}
	})
}

func checkAnswers(t *testing.T, output []byte) {
	source := bytes.NewReader(output)
	for frontend := pgproto3.NewFrontend(source, io.Discard); source.Len()+frontend.ReadBufferLen() > 0; {
		message, err := frontend.Receive()
		must(t, err)
		if refusal, ok := message.(*pgproto3.ErrorResponse); ok && refusal.Code == string(diag.InternalError) {
			t.Fatal(refusal.Message)
		}
	}
}
