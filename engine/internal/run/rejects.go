package run

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/streamsql/streamsql/internal/report"
)

// rejectLog writes rejected rows as JSON Lines, for all the queries of a database.
type rejectLog struct {
	mu      sync.Mutex
	out     io.Writer
	pending bytes.Buffer
}

// rejectLine has a file and a line, or else a partition and an offset.
type rejectLine struct {
	Source    string `json:"source"`
	File      string `json:"file,omitempty"`
	Line      int64  `json:"line,omitempty"`
	Partition string `json:"partition,omitempty"`
	Offset    *int64 `json:"offset,omitempty"`
	Reason    string `json:"reason"`
	Text      string `json:"text"`
}

func (l *rejectLog) add(rejected report.Rejected) error {
	const mostPending = 64 << 10
	line := rejectLine{Source: rejected.Table.Name, Reason: rejected.Reason, Text: rejected.Text}
	if rejected.Line > 0 {
		line.File, line.Line = rejected.Partition, rejected.Line
	} else {
		line.Partition, line.Offset = rejected.Partition, &rejected.Offset
	}
	l.mu.Lock()
	encoder := json.NewEncoder(&l.pending)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(line)
	full := l.pending.Len() >= mostPending
	l.mu.Unlock()
	if err == nil && full {
		return l.flush()
	}
	return err
}

func (l *rejectLog) flush() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pending.Len() == 0 {
		return nil
	}
	if _, err := l.pending.WriteTo(l.out); err != nil {
		return fmt.Errorf("writing rejected rows: %w", err)
	}
	return nil
}

// Spellings that the engine's messages share with the warnings about rejected rows.
var (
	Plural          = report.Plural
	IntervalAtLeast = report.IntervalAtLeast
)
