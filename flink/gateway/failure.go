package gateway

import (
	"cmp"
	"strings"

	"github.com/streamsql/streamsql/internal/lazy"
)

// Failure is an error that Flink has reported.
type Failure struct{ Cause string }

func (f *Failure) Error() string { return "Flink: " + f.Cause }

var (
	frame         = lazy.Regexp(`(?m)^\s+(at \S+\(.*\)|\.\.\. \d+ (more|common frames omitted))`)
	causeStart    = lazy.Regexp(`(?m)^Caused by: `)
	exceptionName = lazy.Regexp(`^(?:[a-z][\w$]*\.)+([A-Z][\w$]*)(?::\s*|$)`)
)

// rootCause returns the message of the innermost exception of a Java stack trace. One that says little
// alone, such as that a number is malformed, keeps the name of its class.
func rootCause(errors []string) string {
	const longest = 2000
	trace := errors[len(errors)-1]
	causes := causeStart().Split(strings.TrimPrefix(trace, "<Exception on server side:"), -1)
	message, _, _ := strings.Cut(causes[len(causes)-1], "End of exception on server side>")
	if at := frame().FindStringIndex(message); at != nil {
		message = message[:at[0]]
	}
	message, class := strings.TrimSpace(message), ""
	for exceptionName().MatchString(message) {
		match := exceptionName().FindStringSubmatch(message)
		message, class = message[len(match[0]):], ""
		if strings.HasPrefix(match[0], "java.") || message == "" {
			class = match[1]
		}
	}
	if len(message) > longest {
		message = strings.ToValidUTF8(message[:longest], "") + "..."
	}
	if class != "" && message != "" {
		return class + ": " + message
	}
	return cmp.Or(message, class, "it gave no reason")
}
