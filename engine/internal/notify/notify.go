// Package notify delivers notices and warnings, and keeps a warning from being repeated too often.
package notify

import (
	"fmt"
	"sync"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
)

// Message is a notice or a warning.
type Message struct {
	Warning bool
	Text    string
}

// String starts the text with "warning: " or "notice: ".
func (m Message) String() string {
	if m.Warning {
		return "warning: " + m.Text
	}
	return "notice: " + m.Text
}

// Notifier hands on messages one at a time. It is safe for concurrent use.
type Notifier struct {
	mu      sync.Mutex
	deliver func(Message)
}

// New returns a notifier that calls deliver, or drops its messages if that is nil.
func New(deliver func(Message)) *Notifier { return &Notifier{deliver: deliver} }

func (n *Notifier) send(message Message) {
	message.Text = connector.HideSecretValues(message.Text)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.deliver != nil {
		n.deliver(message)
	}
}

// Noticef sends a notice.
func (n *Notifier) Noticef(format string, args ...any) {
	n.send(Message{Text: fmt.Sprintf(format, args...)})
}

// Warnf sends a warning.
func (n *Notifier) Warnf(format string, args ...any) {
	n.send(Message{Warning: true, Text: fmt.Sprintf(format, args...)})
}

// WarningGap is the least time between two warnings of one topic.
const WarningGap = time.Minute

// Throttle keeps one query from repeating itself. It is safe for concurrent use.
type Throttle struct {
	mu   sync.Mutex
	last map[string]time.Time
}

// Allows reports whether a warning of that topic may be given now, and if so counts it as given.
func (t *Throttle) Allows(topic string, now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last, seen := t.last[topic]; seen && now.Sub(last) < WarningGap {
		return false
	}
	if t.last == nil {
		t.last = map[string]time.Time{}
	}
	t.last[topic] = now
	return true
}
