package engine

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
