//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const (
	flinkSource = "CREATE STREAM g (n INT) WITH ('connector' = 'datagen');"
	flinkQuery  = flinkSource + "SELECT * FROM g"
	flinkJob    = flinkSource + "CREATE TABLE b (n INT) WITH ('connector' = 'blackhole'); INSERT INTO b SELECT * FROM g"
)

// closed is the event of an operation's closing.
const closed = "close operation"

// mockGateway answers as Flink's SQL Gateway does.
type mockGateway struct {
	*httptest.Server
	// pages returns a statement's result, or nil for a plain OK. NEXT in a page stands for the path of
	// the one after it, and SAME for its own. A page that starts with a quote is an error. One that starts
	// with AWAY is unavailable the first time that it is asked for.
	pages func(statement string) []string

	mutex   sync.Mutex
	results [][]string
	// events has each statement, and each closing of an operation or the session.
	events []string
}

func newMockGateway(t *testing.T, pages func(statement string) []string) *mockGateway {
	t.Parallel()
	m, routes := &mockGateway{pages: pages}, http.NewServeMux()
	handle := func(pattern string, answer func(*http.Request) string) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			m.mutex.Lock()
			defer m.mutex.Unlock()
			reply := answer(r)
			if strings.HasPrefix(reply, "AWAY") {
				w.WriteHeader(http.StatusServiceUnavailable)
			} else if reply[0] == '"' {
				w.WriteHeader(http.StatusInternalServerError)
				reply = `{"errors": ["Internal server error.", ` + reply + `]}`
			}
			fmt.Fprint(w, reply)
		})
	}
	note := func(event string) func(*http.Request) string {
		return func(*http.Request) string { m.events = append(m.events, event); return "{}" }
	}
	handle("POST /v1/sessions", func(*http.Request) string { return `{"sessionHandle": "s"}` })
	handle("DELETE /v1/sessions/s", note("close session"))
	handle("DELETE /v1/sessions/s/operations/{operation}/close", note(closed))
	handle("POST /v1/sessions/s/statements", m.submit)
	handle("GET /v1/sessions/s/operations/{operation}/result/{page}", m.fetch)
	m.Server = httptest.NewServer(routes)
	t.Cleanup(m.Close)
	return m
}

func (m *mockGateway) submit(r *http.Request) string {
	var request struct{ Statement string }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return strconv.Quote(err.Error())
	}
	pages := m.pages(request.Statement)
	if pages == nil {
		pages = textResult("OK")
	}
	m.events, m.results = append(m.events, request.Statement), append(m.results, pages)
	return fmt.Sprintf(`{"operationHandle": "%d"}`, len(m.results)-1)
}

func (m *mockGateway) fetch(r *http.Request) string {
	operation, _ := strconv.Atoi(r.PathValue("operation"))
	page, _ := strconv.Atoi(r.PathValue("page"))
	next := fmt.Sprintf("/v1/sessions/s/operations/%d/result/%d", operation, page+1)
	reply := m.results[operation][page]
	m.results[operation][page] = strings.TrimPrefix(reply, "AWAY")
	return strings.NewReplacer("NEXT", next, "SAME", r.URL.Path).Replace(reply)
}

func (m *mockGateway) expectLast(t *testing.T, prefixes ...string) {
	t.Helper()
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if !slices.EqualFunc(m.events[max(len(m.events)-len(prefixes), 0):], prefixes, strings.HasPrefix) {
		t.Errorf("the gateway saw %q, which does not end in %q", m.events, prefixes)
	}
}

const (
	notReady  = `{"resultType": "NOT_READY", "nextResultUri": "NEXT"}`
	lastPage  = `{"resultType": "EOS", "results": {"columns": [], "data": []}}`
	intColumn = `{"name": "n", "logicalType": {"type": "INTEGER"}}`
)

func payload(next, columns, rows string) string {
	return fmt.Sprintf(`{"resultType": "PAYLOAD", "jobID": "cafe01", "nextResultUri": %q,
		"results": {"columns": [%s], "data": [%s]}}`, next, columns, rows)
}

func textResult(values ...string) []string {
	columns := slices.Repeat([]string{`{"name": "c", "logicalType": {"type": "VARCHAR"}}`}, len(values))
	return []string{payload("NEXT", strings.Join(columns, ","),
		`{"kind": "INSERT", "fields": ["`+strings.Join(values, `","`)+`"]}`), lastPage}
}

func answering(prefix string, pages ...string) func(string) []string {
	return func(statement string) []string {
		if strings.HasPrefix(statement, prefix) {
			return pages
		}
		return nil
	}
}

// jobIn has a job go through some states, and stay in the last.
func jobIn(states ...string) func(string) []string {
	return func(statement string) []string {
		if statement != "SHOW JOBS" {
			return answering("INSERT", textResult("cafe01")...)(statement)
		}
		state := states[0]
		states = states[min(1, len(states)-1):]
		return textResult("cafe01", "name", state)
	}
}

func startOnFlink(t *testing.T, address, script string, flags ...string) *process {
	return startPiped(t, append([]string{"flink", "run", "--gateway", address, "-c", script}, flags...)...)
}

func TestFlinkRunFollowsThePages(t *testing.T) {
	columns := intColumn + `, {"name": "d", "logicalType": {"type": "DECIMAL", "precision": 5, "scale": 2}},
		{"name": "ts", "logicalType": {"type": "TIMESTAMP_WITHOUT_TIME_ZONE", "precision": 3}},
		{"name": "r", "logicalType": {"type": "ROW", "fields": [{"name": "s", "fieldType": {"type": "VARCHAR"}}]}}`
	m := newMockGateway(t, answering("SELECT", notReady, notReady, payload("NEXT", columns, ""),
		payload("NEXT", columns, `{"kind": "INSERT", "fields": [1, 1E+2, "2024-01-01T00:00:01.5", {"s": "a"}]}`),
		payload("NEXT", columns, `{"kind": "DELETE", "fields": [null, null, null, null]}`), lastPage))
	p := startOnFlink(t, m.URL, flinkQuery, "--format", "csv")
	p.expect("op,n,d,ts,r\n+I,1,100.00,2024-01-01 00:00:01.500,(a)\n-D,,,,\n")
	p.expectExit(0)
	m.expectLast(t, "SELECT", closed, "close session")
}

func TestFlinkRunCancelsAQuery(t *testing.T) {
	m := newMockGateway(t, answering("SELECT", payload("NEXT", intColumn, `{"kind": "INSERT", "fields": [7]}`),
		payload("SAME", intColumn, "")))
	p := startOnFlink(t, m.URL, flinkQuery, "--format", "jsonl")
	p.expect(`{"op":"+I","n":7}`)
	must(t, p.Process.Signal(os.Interrupt))
	p.expectExit(exitInterrupted)
	m.expectLast(t, "SELECT", closed, "STOP JOB 'cafe01'", closed, "close session")
}

func TestFlinkRunWaitsForAJob(t *testing.T) {
	m := newMockGateway(t, jobIn("INITIALIZING", "RESTARTING", "FINISHED"))
	p := startOnFlink(t, m.URL, flinkJob)
	p.expect("cafe01\n")
	p.expect("is restarting")
	p.expectExit(0)
	m.expectLast(t, "INSERT", closed, "SHOW JOBS", closed, "SHOW JOBS", closed, "SHOW JOBS", closed, "close session")
}

func TestFlinkRunOutlastsFailedPolls(t *testing.T) {
	finished := textResult("cafe01", "name", "FINISHED")
	polls := [][]string{
		{`"java.util.concurrent.TimeoutException"`},
		textResult("other", "name", "RUNNING"),
		{"AWAY" + finished[0], finished[1]},
	}
	m := newMockGateway(t, func(statement string) []string {
		if statement != "SHOW JOBS" {
			return jobIn()(statement)
		}
		poll := polls[0]
		polls = polls[1:]
		return poll
	})
	p := startOnFlink(t, m.URL, flinkJob)
	p.expect("will be asked for again")
	p.expectExit(0)
}

func TestFlinkRunDetaches(t *testing.T) {
	m := newMockGateway(t, jobIn("RUNNING"))
	p := startOnFlink(t, m.URL, flinkJob, "--detach")
	p.expect("cafe01\n")
	p.expectExit(0)
	m.expectLast(t, "INSERT", closed, "close session")
}

func TestFlinkRunCancelsAJob(t *testing.T) {
	m := newMockGateway(t, jobIn("RUNNING"))
	p := startOnFlink(t, m.URL, flinkJob)
	p.expect("cafe01\n")
	must(t, p.Process.Signal(os.Interrupt))
	p.expect("job cafe01 has been cancelled")
	p.expectExit(exitInterrupted)
	m.expectLast(t, "STOP JOB 'cafe01'", closed, "close session")
}

func TestFlinkRunFailures(t *testing.T) {
	trace := func(cause string) string {
		return strconv.Quote(
			"<Exception on server side:\norg.apache.flink.Outer: Failed to fetchResults.\n\tat org.A.b(A.java:1)\n" +
				"Caused by: org.apache.flink.Middle: Failed.\n\t... 7 more\nCaused by: " + cause +
				"\n\tat org.A.c(A.java:2)\n\nEnd of exception on server side>")
	}
	const secretTable = "CREATE TABLE k (n INT) WITH ('connector' = 'kafka', 'topic' = 't', 'format' = 'csv', " +
		"'properties.bootstrap.servers' = 'broker', 'properties.ssl.key.password' = 'hunter2');"
	for name, c := range map[string]struct {
		script string
		pages  func(string) []string
		want   string
	}{
		"root cause": {flinkQuery, answering("SELECT", notReady,
			trace("org.apache.flink.Inner: No such\nconnector.")), "error: Flink: No such\nconnector.\n"},
		"Java's own": {flinkQuery, answering("SELECT", trace("java.lang.ArithmeticException: / by zero")),
			"error: Flink: ArithmeticException: / by zero\n"},
		"secret": {secretTable, answering("CREATE", trace("org.apache.flink.Inner: bad hunter2")),
			"error: Flink: bad ***\n"},
		"failed job": {flinkJob, jobIn("RUNNING", "FAILED"), "error: job cafe01 has failed"},
		"not JSON":   {flinkQuery, answering("SELECT", "<html>"), "does not answer as a Flink SQL Gateway"},
		"page not here": {flinkQuery, answering("SELECT", payload("elsewhere", intColumn, "")),
			"its next page is not a path"},
		"short row": {flinkQuery, answering("SELECT",
			payload("NEXT", intColumn, `{"kind": "INSERT", "fields": []}`)), "with 0 values, for 1 columns"},
		"bad value": {flinkQuery, answering("SELECT",
			payload("NEXT", intColumn, `{"kind": "INSERT", "fields": ["x"]}`)), `bad value for column "n"`},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMockGateway(t, c.pages)
			p := startOnFlink(t, m.URL, c.script)
			p.expect(c.want)
			p.expectExit(exitFailed)
			m.expectLast(t, "close session")
		})
	}
}

func TestFlinkRunWithoutAGateway(t *testing.T) {
	m := newMockGateway(t, nil)
	p := startOnFlink(t, m.URL+"/other", flinkQuery)
	p.expect("does not answer as a Flink SQL Gateway: it answered 404")
	p.expectExit(exitFailed)

	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		panic(http.ErrAbortHandler)
	}))
	defer hangsUp.Close()
	p = startOnFlink(t, strings.Replace(hangsUp.URL, "//", "//ada:hunter2@", 1), flinkQuery)
	p.expect("error: cannot reach the Flink SQL Gateway at http://ada:xxxxx@127.0.0.1")
	p.expectExit(exitFailed)
}
