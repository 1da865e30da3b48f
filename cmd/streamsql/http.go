package main

import (
	"fmt"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/server"
	"github.com/streamsql/streamsql/server/status"
)

// serveHTTP serves what --metrics and --http ask for, until stop is called. It gives config a password if the
// status page needs one and there is none.
func serveHTTP(screen *screen, f *flags, db *engine.DB, config *server.Config) (stop func(), err error) {
	var listening []*status.Server
	forgetPassword := func() {}
	closeAll := func() {
		for _, s := range listening {
			_ = s.Close() // they hold nothing that could be lost
		}
		forgetPassword()
	}
	defer func() {
		if err != nil {
			closeAll()
		}
	}()
	if f.metrics != "" {
		s, err := status.Listen(f.metrics)
		if err != nil {
			return nil, err
		}
		listening = append(listening, s)
		s.ServeMetrics(db)
		screen.note(fmt.Sprintf("notice: metrics are at %s/metrics", s.URL()))
	}
	if f.http == "" {
		return closeAll, nil
	}
	s, err := status.Listen(f.http)
	if err != nil {
		return nil, err
	}
	listening = append(listening, s)
	if !s.OnLoopback && config.Password == "" {
		forget, err := keepPassword(screen, config, f.db)
		if err != nil {
			return nil, err
		}
		forgetPassword = forget
	}
	if !s.OnLoopback && config.Certificate == nil {
		screen.note("warning: the status page has no TLS, so its password crosses the network in the clear")
	}
	s.ServePage(db, status.Access{
		Passwords: []string{config.Password, config.ReaderPassword}, Certificate: config.Certificate,
	})
	screen.note(fmt.Sprintf("notice: the status page is at %s/", s.URL()))
	return closeAll, nil
}
