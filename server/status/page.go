package status

import (
	"context"
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"time"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/server/metrics"
)

//go:embed page
var embedded embed.FS

// page answers the requests of the page's scripts.
type page struct {
	db      *engine.DB
	history history
}

// ServePage answers with the status page, and at /metrics.
func (s *Server) ServePage(db *engine.DB, access Access) {
	p := &page{db: db, history: history{series: map[string][]sample{}}}
	ctx, stop := context.WithCancel(context.Background())
	go p.history.record(ctx, db.Activities)
	s.stop = stop

	files, _ := fs.Sub(embedded, "page") // it fails only for a malformed name
	routes := http.NewServeMux()
	routes.Handle("GET /", http.FileServerFS(files))
	routes.Handle("GET /metrics", metrics.Handler(db.Activities))
	routes.HandleFunc("GET /api/status", p.serveStatus)
	routes.HandleFunc("POST /api/why", p.serveWhy)
	if s.OnLoopback {
		access.Certificate = nil
	}
	s.serve(s.guard(access, routes), access.Certificate)
}

// overview is all that the page shows at one moment.
type overview struct {
	// Now is in milliseconds since 1970.
	Now  int64
	List []summary
	// Chosen is the one that was asked for, or else the first. It is nil if the list is empty.
	Chosen *detail
}

type summary struct {
	Key, Name, Kind, State string
	Rejected, StateBytes   int64
	// Recent has enough samples for a rate.
	Recent []sample
}

type detail struct {
	engine.Status
	Key     string
	History []sample
}

func (p *page) serveStatus(w http.ResponseWriter, request *http.Request) {
	const samplesOfRate = 4
	statuses, err := p.db.Statuses()
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	answer := overview{Now: time.Now().UnixMilli()}
	for _, status := range statuses {
		key := keyOf(status.Activity)
		listed := summary{
			Key: key, Name: status.Name, Kind: string(status.Kind), State: status.State, StateBytes: status.StateBytes,
		}
		for _, source := range status.Sources {
			listed.Rejected += source.Late + source.Unreadable
		}
		if status.Running {
			listed.Recent = p.history.latest(key, samplesOfRate)
		}
		answer.List = append(answer.List, listed)
		if answer.Chosen == nil || key == request.FormValue("of") {
			answer.Chosen = &detail{Status: status, Key: key}
		}
	}
	if answer.Chosen != nil {
		answer.Chosen.History = p.history.latest(answer.Chosen.Key, int(historyLength/sampleGap))
	}
	reply(w, answer)
}

func reply[T any](w http.ResponseWriter, answer T) {
	encoded, err := json.Marshal(answer)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(encoded) // the client has gone if this fails
}
