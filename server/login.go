package server

import (
	"cmp"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/text"
)

// A connection's first packet has no type, and starts with the protocol's version or with one of these.
const (
	cancelRequestCode = 80877102
	tlsRequestCode    = 80877103
	gssRequestCode    = 80877104
)

// longestLoginMessage is the limit until the client has proved who it is.
const longestLoginMessage = 10_000

// logIn takes the connection from its first byte to its first ReadyForQuery.
func (c *connection) logIn() error {
	patience := c.server.config.LoginTimeout
	late := time.AfterFunc(patience, func() {
		c.stop(diag.QueryCanceled.Errorf(0, "the connection has not logged in within %s", patience))
	})
	defer late.Stop()
	c.longest = longestLoginMessage
	given, err := c.readStartup()
	if err != nil {
		return err
	}
	if c.server.config.Certificate != nil && c.socket == c.raw {
		return diag.InvalidAuthorization.Errorf(0, "this server takes only connections with TLS").
			WithHint("connect with sslmode=require or sslmode=verify-full")
	}
	if err := c.server.checkRoom(); err != nil {
		return err
	}
	user := given["user"]
	if err := c.authenticate(user); err != nil {
		return err
	}
	if err := c.server.admit(c); err != nil {
		return err
	}
	c.longest = longestMessage(c.server.config.MemoryLimit)
	c.send(&pgproto3.AuthenticationOk{})
	c.options = engine.SessionOptions{
		Notify: c.notices.add, ReadOnly: user == Reader, Confined: true, Files: c.server.config.Files,
		BackgroundJobs: true,
		Client: &engine.Client{
			User: user, Database: cmp.Or(given["database"], user), ProcessID: int64(c.key.ProcessID),
			Parameter: c.parameter, SetParameter: c.setConfig,
		},
	}
	c.startup = given
	if err := c.openSession(); err != nil {
		return err
	}
	c.send(&c.key)
	return c.ready()
}

// readStartup answers the requests that may come first, and returns the parameters of the startup message.
func (c *connection) readStartup() (map[string]string, error) {
	for asked := map[uint32]bool{}; ; {
		packet, err := c.readFirstPacket()
		if err != nil {
			return nil, err
		}
		switch code := binary.BigEndian.Uint32(packet); {
		case code == cancelRequestCode:
			var request pgproto3.CancelRequest
			if request.Decode(packet) == nil {
				c.server.cancelStatement(&request)
			}
			return nil, errHungUp
		case code != tlsRequestCode && code != gssRequestCode, asked[code]:
			return c.decodeStartup(packet)
		default:
			asked[code] = true
			if err := c.answerEncryption(code == tlsRequestCode && c.server.config.Certificate != nil); err != nil {
				return nil, err
			}
		}
	}
}

var errNotPostgres = diag.ProtocolViolation.Wrap(errors.New("this port speaks version 3 of PostgreSQL's protocol"))

func (c *connection) readFirstPacket() ([]byte, error) {
	head, err := c.in.Peek(lengthBytes)
	if err != nil {
		return nil, c.readFailed(err)
	}
	length := int(binary.BigEndian.Uint32(head))
	if length < 2*lengthBytes || length > longestLoginMessage {
		return nil, errNotPostgres
	}
	packet, err := c.in.Peek(length)
	if err != nil {
		return nil, c.readFailed(err)
	}
	_, err = c.in.Discard(length)
	return packet[lengthBytes:], err
}

// answerEncryption starts TLS, or says that the connection goes on in the clear.
func (c *connection) answerEncryption(withTLS bool) error {
	if !withTLS {
		c.out = append(c.out, 'N')
		return c.flush()
	}
	if c.in.Buffered() > 0 {
		return diag.ProtocolViolation.Errorf(0, "data came in the clear after the request for TLS")
	}
	c.out = append(c.out, 'S')
	if err := c.flush(); err != nil {
		return err
	}
	secured := tls.Server(c.raw, &tls.Config{Certificates: []tls.Certificate{*c.server.config.Certificate}})
	if secured.HandshakeContext(c.life) != nil {
		c.unwritable = true
		return errHungUp // TLS has told the client why
	}
	c.socket = secured
	c.in.Reset(secured)
	return nil
}

// decodeStartup offers version 3.0, without extensions, to a client that asks for more.
func (c *connection) decodeStartup(packet []byte) (map[string]string, error) {
	version := binary.BigEndian.Uint32(packet)
	if version>>16 != pgproto3.ProtocolVersion30>>16 {
		return nil, errNotPostgres
	}
	var startup pgproto3.StartupMessage
	if startup.Decode(append(binary.BigEndian.AppendUint32(nil, pgproto3.ProtocolVersion30), packet[4:]...)) != nil {
		return nil, diag.ProtocolViolation.Errorf(0, "the startup message is malformed")
	}
	var extensions []string
	for _, name := range slices.Sorted(maps.Keys(startup.Parameters)) {
		if strings.HasPrefix(name, "_pq_.") {
			extensions = append(extensions, name)
			delete(startup.Parameters, name)
		}
	}
	if version != pgproto3.ProtocolVersion30 || extensions != nil {
		c.send(&pgproto3.NegotiateProtocolVersion{
			NewestMinorProtocol: pgproto3.ProtocolVersion30, UnrecognizedOptions: extensions,
		})
	}
	return startup.Parameters, nil
}

const plainMechanism, boundMechanism = "SCRAM-SHA-256", "SCRAM-SHA-256-PLUS"

// authenticate checks a user's password by SCRAM.
func (c *connection) authenticate(user string) error {
	offer, binding := &pgproto3.AuthenticationSASL{AuthMechanisms: []string{plainMechanism}}, scram.ChannelBinding{}
	if c.server.users.binding.IsSupported() {
		offer.AuthMechanisms, binding = []string{boundMechanism, plainMechanism}, c.server.users.binding
	}
	conversation, err := c.server.users.converse(user, binding)
	if err != nil {
		return err
	}
	refusal := diag.InvalidPassword.Errorf(0, "password authentication failed for user %s", text.Excerpt([]byte(user)))
	if user != Owner && user != Reader {
		refusal = refusal.WithHint("the user is %s", Owner)
	}
	var first pgproto3.SASLInitialResponse
	if err := c.challenge(offer, &first); err != nil {
		return err
	}
	answer, err := conversation.Step(string(first.Data))
	if err != nil || !slices.Contains(offer.AuthMechanisms, first.AuthMechanism) {
		return refusal
	}
	var proof pgproto3.SASLResponse
	if err := c.challenge(&pgproto3.AuthenticationSASLContinue{Data: []byte(answer)}, &proof); err != nil {
		return err
	}
	answer, err = conversation.Step(string(proof.Data))
	if err != nil || !conversation.Valid() {
		return refusal
	}
	c.send(&pgproto3.AuthenticationSASLFinal{Data: []byte(answer)})
	return nil
}

// challenge sends one step of a login, and reads the client's response.
func (c *connection) challenge(step pgproto3.BackendMessage, response pgproto3.FrontendMessage) error {
	c.send(step)
	if err := c.flush(); err != nil {
		return err
	}
	kind, err := c.next()
	switch {
	case err != nil:
		return err
	case kind == 'X':
		return errHungUp
	case kind != 'p':
		return diag.ProtocolViolation.Errorf(0, "expected a password, and got a message of type %q", kind)
	}
	return c.decode(response)
}
