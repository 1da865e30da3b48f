package serve

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

var install = sync.OnceValues(func() ([]byte, error) {
	command := exec.Command("../../scripts/postgres-clients")
	command.Stderr = os.Stderr
	return command.Output()
})

// needClients skips a test unless the real clients are switched on, and returns the folder that has them.
func needClients(t *testing.T) string {
	if os.Getenv("STREAMSQL_CLIENTS") == "" {
		t.Skip("set STREAMSQL_CLIENTS=1 to test with real clients, which scripts/postgres-clients installs")
	}
	folder, err := install()
	harness.Must(t, err)
	return strings.TrimSpace(string(folder))
}

// psql prepares psql, which reads a script as if it were typed.
func (s *server) psql(script string, args ...string) *exec.Cmd {
	needClients(s.t)
	command := s.command("psql", append([]string{"--no-psqlrc", "--no-password"}, args...)...)
	command.Stdin = strings.NewReader(script)
	return command
}

// program prepares one in testdata, which is in Python, JavaScript or Java.
func (s *server) program(name string) *exec.Cmd {
	clients := needClients(s.t)
	path, err := filepath.Abs(filepath.Join("testdata", name))
	harness.Must(s.t, err)
	switch filepath.Ext(name) {
	case ".py":
		return s.command(filepath.Join(clients, "python", "bin", "python"), path)
	case ".js":
		command := s.command("node", path)
		command.Env = append(command.Env, "NODE_PATH="+filepath.Join(clients, "node_modules"))
		return command
	default:
		return s.command("java", "-ea", "-XX:TieredStopAtLevel=1", "-cp", filepath.Join(clients, "jars", "*"), path)
	}
}
