package serve

import "testing"

// Each program checks its own answers, and fails at the first that is wrong.
func TestDrivers(t *testing.T) {
	needClients(t)
	for _, name := range []string{"use_psycopg.py", "use_asyncpg.py", "use_pg.js", "UseJdbc.java"} {
		t.Run(name, func(t *testing.T) {
			s := startServer(t)
			s.output(s.program(name))
		})
	}
}
