package jdbc

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/streamsql/streamsql/connector/internal/backoff"
	"github.com/streamsql/streamsql/internal/diag"
)

// server is a database and how to log in to it.
type server struct {
	dialect           dialect
	address, database string
	user, password    string
	// parameters are those of the URL.
	parameters url.Values
	// patience is how long a passing fault may last.
	patience time.Duration
}

func (s server) String() string { return fmt.Sprintf("the database %s at %s", s.database, s.address) }

// client keeps a connection to a server, and makes another when that has failed.
type client struct {
	server server
	warn   func(topic, message string)
	// session is nil until it is needed.
	session      session
	hasConnected bool
}

// once does some work on a session. A session on which that fails is closed, which ends its transaction.
func (c *client) once(ctx context.Context, work func(session) error) error {
	if c.session == nil {
		opened, err := c.server.dialect.connect(ctx, c.server)
		if err != nil {
			return err
		}
		c.session, c.hasConnected = opened, true
	}
	err := work(c.session)
	if err != nil {
		c.close()
	}
	return err
}

// retry repeats some work until it succeeds or fails for good, or until the server's patience runs out. A
// server that has never answered is most likely misspelt, and is given less time.
func (c *client) retry(ctx context.Context, work func(session) error) error {
	for failures, began := 1, time.Now(); ; failures++ {
		err := c.once(ctx, work)
		patience := c.server.patience
		if !c.hasConnected {
			patience = min(patience, planningPatience)
		}
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		if !isPassing(err) || time.Since(began) > patience {
			return c.explain(err)
		}
		c.warn(c.server.String(), c.explain(err).Error()+"; trying again")
		if err := backoff.Wait(ctx, failures); err != nil {
			return err
		}
	}
}

func (c *client) close() {
	if c.session != nil {
		c.session.close()
		c.session = nil
	}
}

// explain names the server in an error. One that may pass says so by its state, so that a job is run again.
func (c *client) explain(err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		err = failure
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		err = refusal
	}
	explained := fmt.Errorf("%s: %w", c.server, err)
	if isPassing(err) {
		return diag.IOError.Wrap(explained)
	}
	return explained
}

// lastingError is a fault that this package has found, and that trying again cannot mend.
type lastingError struct{ error }

func lasting(err error) error { return &lastingError{err} }

func (e *lastingError) Unwrap() error { return e.error }

// isPassing reports whether trying again may help: the server is down or busy, or has ended a deadlock.
func isPassing(err error) bool {
	const tooManyConnections, lockWaitTimeout, connectionKilled = 1040, 1205, 1927
	_, known := errors.AsType[*lastingError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if known || untrusted {
		return false
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return slices.Contains([]string{"08", "40", "53", "57"}, refusal.Code[:2])
	}
	if refusal, ok := errors.AsType[*mysqldriver.MySQLError](err); ok {
		return slices.Contains([]string{"08", "40"}, string(refusal.SQLState[:2])) ||
			slices.Contains([]uint16{tooManyConnections, lockWaitTimeout, connectionKilled}, refusal.Number)
	}
	return true
}
