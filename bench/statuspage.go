package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"sync/atomic"
	"time"
)

// statusPage runs the interval join by itself, and while a client asks what an open status page asks, as often.
func (l *lab) statusPage() error {
	q, err := l.query("joins", "interval", 2*l.scale)
	if err != nil {
		return err
	}
	const port = "19480"
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	var answers atomic.Int64
	go func() {
		for ticks := time.Tick(time.Second); ctx.Err() == nil; <-ticks {
			// Between the runs that have a page, no one answers.
			if response, err := http.Get("http://127.0.0.1:" + port + "/api/status"); err == nil {
				_, _ = io.Copy(io.Discard, response.Body) // the job may end meanwhile
				_ = response.Body.Close()
				answers.Add(1)
			}
		}
	}()
	runs, err := medians(l.repeats,
		func() *exec.Cmd { return l.streamsql(q.job(l)) },
		func() *exec.Cmd { return l.streamsql(q.job(l), "--http="+port) })
	if err != nil {
		return err
	}
	printHeader("Query", "No page"+figures, "An open page", "Its requests", "Time ÷ without")
	printRow(q.name, runs[0].String(), runs[1].String(), fmt.Sprint(answers.Load()), ratio(runs[1].wall, runs[0].wall))
	return nil
}
