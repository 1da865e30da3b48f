package main

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/server/client"
)

// connect starts a session on the server that --connect names, with the command line's settings.
func connect(ctx context.Context, screen *screen, f *flags) (*client.Session, error) {
	if f.db != "" || f.rejects != "" || f.metrics != "" || f.http != "" {
		return nil, usageError{errors.New("--db, --rejects, --http and --metrics are not for --connect")}
	}
	if _, err := f.parseSettings(func(_, _ string, _ error) error { return nil }); err != nil {
		return nil, err
	}
	remote, err := client.Connect(ctx, client.Options{
		URL: f.connect, Password: os.Getenv(passwordVariable), ReaderPassword: os.Getenv(readerPasswordVariable),
		Notify: func(message engine.Message) { screen.note(message.String()) },
	})
	if err != nil {
		return nil, err
	}
	for _, assignment := range f.set {
		key, value, _ := strings.Cut(assignment, "=")
		if err := remote.Set(strings.TrimSpace(key), value); err != nil {
			return nil, errors.Join(err, remote.Close())
		}
	}
	return remote, nil
}
