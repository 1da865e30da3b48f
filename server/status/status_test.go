package status

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/settings"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serving returns a server on loopback whose database has run a script.
func serving(t *testing.T, script string) *Server {
	db, err := engine.Open(engine.Options{Settings: settings.Default()})
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	_, err = db.NewSession().Exec(t.Context(), engine.Script{Text: script})
	must(t, err)
	s, err := Listen("0")
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	s.ServePage(db, Access{})
	return s
}

func body(t *testing.T, s *Server, method, path, content string) string {
	t.Helper()
	request, err := http.NewRequest(method, s.URL()+path, strings.NewReader(content))
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	read, err := io.ReadAll(response.Body)
	must(t, err)
	return string(read)
}

const joinedTables = `CREATE TABLE o (id INT); CREATE TABLE p (id INT);
	CREATE MATERIALIZED VIEW paid AS SELECT o.id FROM o JOIN p ON o.id = p.id;
	INSERT INTO o VALUES (1), (2); INSERT INTO p VALUES (1)`

func TestThePageAndTheMetricsAreOnLoopback(t *testing.T) {
	s := serving(t, joinedTables)
	if !strings.HasPrefix(s.URL(), "http://127.0.0.1:") {
		t.Errorf("it listens at %s", s.URL())
	}
	for path, want := range map[string]string{
		"/": "<title>streamsql", "/metrics": `streamsql_output_rows_total{query="paid"} 1`,
		"/api/status": `"Name":"paid","Kind":"view","State":"running"`,
	} {
		if got := body(t, s, http.MethodGet, path, ""); !strings.Contains(got, want) {
			t.Errorf("%s lacks %s:\n%s", path, want, got)
		}
	}
	if _, err := Listen(strings.TrimPrefix(s.URL(), "http://")); err == nil {
		t.Error("a port that is taken was accepted")
	}
}

func TestTheBoxRunsNothingButExplainWhy(t *testing.T) {
	s := serving(t, joinedTables)
	ask := func(condition string) (answer verdicts) {
		asked, err := json.Marshal(question{Kind: "view", Name: "paid", Condition: condition})
		must(t, err)
		must(t, json.Unmarshal([]byte(body(t, s, http.MethodPost, "/api/why", string(asked))), &answer))
		return answer
	}
	for _, condition := range []string{
		"o.id = 1) FOR VIEW paid; DELETE FROM o; --", "o.id = 1) FOR VIEW paid; SELECT * FROM o; --",
		"o.id = 1) SELECT * FROM o --", "", strings.Repeat("(", 4000),
	} {
		if answer := ask(condition); answer.Error == "" || answer.Rows != nil {
			t.Errorf("%.60s gave %+v", condition, answer)
		}
	}
	if answer := ask("o.id = 1"); len(answer.Rows) != 1 || answer.Rows[0][3] != "matched" {
		t.Errorf("got %+v", answer)
	}
}

func TestWhoIsAnswered(t *testing.T) {
	for _, c := range []struct {
		name, method, host, password, site string
		loopback                           bool
		want                               int
	}{
		{name: "its address", host: "127.0.0.1:80", loopback: true, want: http.StatusOK},
		{name: "a tunnel", host: "LOCALHOST:9", loopback: true, want: http.StatusOK},
		{name: "IPv6", host: "[::1]:80", loopback: true, want: http.StatusOK},
		{name: "a strange name", host: "localhost.example.com", loopback: true, want: http.StatusForbidden},
		{name: "no name", host: "", loopback: true, want: http.StatusForbidden},
		{name: "another site", method: http.MethodPost, host: "localhost", site: "cross-site", loopback: true,
			want: http.StatusForbidden},
		{name: "no password", host: "given", want: http.StatusUnauthorized},
		{name: "a wrong password", host: "given", password: "Open", want: http.StatusUnauthorized},
		{name: "the password", host: "given", password: "open", want: http.StatusOK},
		{name: "the password under a strange name", host: "example.com", password: "open", want: http.StatusForbidden},
	} {
		s := &Server{host: "given", OnLoopback: c.loopback}
		request, response := httptest.NewRequest(c.method, "/", nil), httptest.NewRecorder()
		request.Host = c.host
		request.Header.Set("Sec-Fetch-Site", c.site)
		request.SetBasicAuth("anyone", c.password)
		answering := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
		s.guard(Access{Passwords: []string{"open", ""}}, answering).ServeHTTP(response, request)
		if response.Code != c.want {
			t.Errorf("%s: got %d, want %d", c.name, response.Code, c.want)
		}
	}
}

func TestHistoryForgetsWhatHasEnded(t *testing.T) {
	h, now := history{series: map[string][]sample{}}, time.Now()
	const length = int(historyLength / sampleGap)
	pass := func(activities ...engine.Activity) {
		for range 2 * length {
			now = now.Add(sampleGap)
			h.add(now, activities)
		}
	}
	pass(engine.Activity{Kind: "job", Name: "j"})
	if kept := len(h.series["job/j"]); kept < length || kept > length+1 {
		t.Errorf("%d samples are kept", kept)
	}
	pass()
	if len(h.series) > 0 {
		t.Errorf("%d series are left", len(h.series))
	}
}
