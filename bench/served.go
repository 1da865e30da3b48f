package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
)

// served is a server with a new database, which pgx is the client of. Both kinds sync each commit to disk.
type served struct {
	isOurs  bool
	url     string
	process *exec.Cmd
	// admin is the connection that sets things up.
	admin *pgx.Conn
}

// withServer runs streamsql or PostgreSQL while use runs.
func (l *lab) withServer(isOurs bool, use func(*served) error) error {
	const port = "54330"
	// A PostgreSQL that root starts runs as another user, who may not be able to reach the work folder.
	folder, err := os.MkdirTemp("", "serve")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	s := &served{isOurs: isOurs, url: "postgres://postgres:postgres@127.0.0.1:" + port + "/postgres"}
	s.process = exec.Command("scripts/postgres-server", folder, port,
		"wal_level=replica", "shared_buffers=1GB", "max_wal_size=4GB", "work_mem=64MB")
	if isOurs {
		s.url = "postgres://streamsql:bench@127.0.0.1:" + port
		s.process = exec.Command(l.path("streamsql"), "serve", "--db", filepath.Join(folder, "db"), "--listen", port,
			"--memory=2GiB")
		s.process.Env = append(os.Environ(), "STREAMSQL_PASSWORD=bench")
	}
	if err := s.process.Start(); err != nil {
		return err
	}
	defer stop(s.process, os.Interrupt)
	for began := time.Now(); s.admin == nil; time.Sleep(100 * time.Millisecond) {
		s.admin, err = pgx.Connect(context.Background(), s.url)
		if err != nil && time.Since(began) > time.Minute {
			return err
		}
	}
	defer s.admin.Close(context.Background())
	return use(s)
}

func (s *served) run(format string, args ...any) error {
	_, err := s.admin.Exec(context.Background(), fmt.Sprintf(format, args...))
	return err
}

// connect opens some connections, which last as long as the server.
func (s *served) connect(count int) (conns []*pgx.Conn, err error) {
	conns = make([]*pgx.Conn, count)
	for i := 0; i < count && err == nil; i++ {
		conns[i], err = pgx.Connect(context.Background(), s.url)
	}
	return conns, err
}

// timings has how long each of many requests took, shortest first.
type timings []time.Duration

func (t timings) percentile(percent int) time.Duration { return t[(len(t)-1)*percent/100] }

// hammer has each of some connections repeat a request for a while.
func (s *served) hammer(connections int, span time.Duration, request func(*pgx.Conn) error) (timings, error) {
	conns, err := s.connect(connections)
	if err != nil {
		return nil, err
	}
	var clients errgroup.Group
	each, end := make([]timings, connections), time.Now().Add(span)
	for i, conn := range conns {
		clients.Go(func() (err error) {
			for now := time.Now(); err == nil && now.Before(end); {
				err = request(conn)
				took := time.Since(now)
				each[i], now = append(each[i], took), now.Add(took)
			}
			return errors.Join(err, conn.Close(context.Background()))
		})
	}
	err = clients.Wait()
	all := slices.Concat(each...)
	slices.Sort(all)
	return all, err
}

// cpu returns how long the threads of the server's first process have run.
func (s *served) cpu() (total time.Duration, err error) {
	paths, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", s.process.Process.Pid))
	for _, path := range paths {
		line, readErr := os.ReadFile(path)
		first, _, _ := strings.Cut(string(line), " ")
		nanoseconds, parseErr := strconv.ParseInt(first, 10, 64)
		total, err = total+time.Duration(nanoseconds), errors.Join(err, readErr, parseErr)
	}
	return total, err
}
