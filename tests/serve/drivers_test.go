package serve

import "testing"

// Each program checks its own answers, and fails at the first that is wrong.
func TestDrivers(t *testing.T) {
	needClients(t)
	for _, name := range []string{"use_psycopg.py"} {
		t.Run(name, func(t *testing.T) {
			s := startServer(t)
			s.output(s.program(name))
		})
	}
}
