package engine

import (
	"fmt"
	"sync"
	"time"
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

// notifier hands on messages one at a time.
type notifier struct {
	mu      sync.Mutex
	deliver func(Message)
}

func (n *notifier) send(message Message) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.deliver != nil {
		n.deliver(message)
	}
}

func (n *notifier) noticef(format string, args ...any) {
	n.send(Message{Text: fmt.Sprintf(format, args...)})
}

func (n *notifier) warnf(format string, args ...any) {
	n.send(Message{Warning: true, Text: fmt.Sprintf(format, args...)})
}

// warningGap is the least time between two warnings of one topic.
const warningGap = time.Minute

// throttle keeps one query from repeating itself. It is safe for concurrent use.
type throttle struct {
	mu   sync.Mutex
	last map[string]time.Time
}

// allows reports whether a warning of that topic may be given now, and if so counts it as given.
func (t *throttle) allows(topic string, now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last, seen := t.last[topic]; seen && now.Sub(last) < warningGap {
		return false
	}
	if t.last == nil {
		t.last = map[string]time.Time{}
	}
	t.last[topic] = now
	return true
}
