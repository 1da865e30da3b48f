package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/server"
)

const (
	defaultHost, defaultPort = "127.0.0.1", "5433"

	passwordVariable       = "STREAMSQL_PASSWORD"
	readerPasswordVariable = "STREAMSQL_READER_PASSWORD"
)

// serveFlags are those that only serve has.
type serveFlags struct {
	listen, files   string
	tlsCert, tlsKey string
	noTLS           bool
}

func newServeCommand(screen *screen, signals *signals, f *flags) *cobra.Command {
	var own serveFlags
	command := &cobra.Command{
		Use:   "serve [flags] [SCRIPT.sql ...]",
		Short: "Serve tables and live views to PostgreSQL's clients",
		Long: "serve runs any scripts, resumes the views and jobs of --db, and then speaks PostgreSQL's protocol.\n\n" +
			"The user streamsql has the password in " + passwordVariable + ", or else one that is made and kept in\n" +
			"the file DIR/password. With " + readerPasswordVariable +
			" there is also a user reader, who may only read.",
		Example: "  streamsql serve --db shop &\n" +
			"  PGPASSWORD=$(cat shop/password) psql -h 127.0.0.1 -p 5433 -U streamsql",
		RunE: func(_ *cobra.Command, scripts []string) error { return serve(signals, screen, f, &own, scripts) },
	}
	set := command.Flags()
	f.addDatabaseFlags(set)
	set.StringVar(&own.listen, "listen", net.JoinHostPort(defaultHost, defaultPort),
		"take connections at `ADDR`; port 0 picks a free one")
	set.StringVar(&own.files, "files", "", "let clients name the files under `DIR` (default: none)")
	set.StringVar(&own.tlsCert, "tls-cert", "", "have clients use TLS, with the certificate in `FILE`")
	set.StringVar(&own.tlsKey, "tls-key", "", "the `FILE` with the certificate's private key")
	set.BoolVar(&own.noTLS, "no-tls", false, "listen beyond loopback without TLS, because something else provides it")
	return command
}

func serve(signals *signals, screen *screen, f *flags, own *serveFlags, paths []string) (err error) {
	config, err := own.config()
	if err != nil {
		return err
	}
	scripts, err := loadScripts(paths, f.commands, openScript)
	if err != nil {
		return err
	}
	listener, err := own.bind()
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }() // the server may have closed it
	return withDatabase(screen, f, &config, os.Stdin, func(db *engine.DB) (err error) {
		// The scripts' session stays open, as their jobs may need its temporary tables again.
		session := db.NewSessionWith(engine.SessionOptions{BackgroundJobs: true})
		defer closeInto(&err, session)
		r := &runner{screen: screen, session: session, format: f.format}
		if err := r.runAll(signals.ctx, scripts); err != nil {
			return err
		}
		if session.TransactionStatus() != engine.NoTransaction {
			return errors.New("a start-up script has a BEGIN without a COMMIT")
		}
		db.ResumeJobs()

		config.MemoryLimit = session.Settings().MemoryLimit
		config.Warn = func(warning string) { screen.note("warning: " + warning) }
		if config.Password == "" {
			forget, err := keepPassword(screen, &config, f.db)
			if err != nil {
				return err
			}
			defer forget()
		}
		s, err := server.New(db, config)
		if err != nil {
			return err
		}
		defer closeInto(&err, s)
		s.Start(listener)
		screen.note("listening on " + listener.Addr().String())
		<-signals.ctx.Done()
		return nil
	})
}

// config checks the flags, and returns all that can be known before the database is open.
func (f *serveFlags) config() (server.Config, error) {
	config := server.Config{
		Password: os.Getenv(passwordVariable), ReaderPassword: os.Getenv(readerPasswordVariable), Files: f.files,
	}
	if info, err := os.Stat(f.files); f.files != "" && (err != nil || !info.IsDir()) {
		return config, usageError{fmt.Errorf("--files names %s, which is not a folder", f.files)}
	}
	switch {
	case (f.tlsCert == "") != (f.tlsKey == ""):
		return config, usageError{errors.New("--tls-cert and --tls-key go together")}
	case f.tlsCert == "":
		return config, nil
	case f.noTLS:
		return config, usageError{errors.New("give --tls-cert or --no-tls, not both")}
	}
	certificate, err := tls.LoadX509KeyPair(f.tlsCert, f.tlsKey)
	if err != nil {
		return config, fmt.Errorf("cannot load the certificate: %w", err)
	}
	config.Certificate = &certificate
	return config, nil
}

// bind listens at HOST:PORT, :PORT or PORT. Without a host that is on loopback.
func (f *serveFlags) bind() (net.Listener, error) {
	given := f.listen
	if !strings.Contains(given, ":") {
		given = ":" + given
	}
	host, port, err := net.SplitHostPort(given)
	var address *net.TCPAddr
	if err == nil {
		address, err = net.ResolveTCPAddr("tcp", net.JoinHostPort(cmp.Or(host, defaultHost), cmp.Or(port, defaultPort)))
	}
	if err != nil {
		return nil, usageError{fmt.Errorf("--listen takes HOST:PORT: %w", err)}
	}
	if !address.IP.IsLoopback() && f.tlsCert == "" && !f.noTLS {
		return nil, usageError{fmt.Errorf("%s is not on loopback, so it needs TLS: give --tls-cert and --tls-key, "+
			"or --no-tls if something else provides it", f.listen)}
	}
	network := "tcp"
	if address.IP.To4() != nil {
		network = "tcp4" // or 0.0.0.0 would stand for the addresses of IPv6 too
	}
	listener, err := net.Listen(network, address.String())
	if err != nil {
		return nil, fmt.Errorf("cannot take connections: %w", err)
	}
	return listener, nil
}

// keepPassword gives the owner the password in a database's folder. A temporary database has it in a folder of its
// own, which forget removes.
func keepPassword(screen *screen, config *server.Config, folder string) (forget func(), err error) {
	forget = func() {}
	if folder == "" {
		folder, err = os.MkdirTemp("", "streamsql-password")
		if err != nil {
			return nil, err
		}
		forget = func() { _ = os.RemoveAll(folder) }
	}
	password, path, err := server.KeptPassword(folder)
	if err != nil {
		forget()
		return nil, err
	}
	config.Password = password
	screen.note(fmt.Sprintf("notice: the password of the user %s is in %s", server.Owner, path))
	return forget, nil
}
