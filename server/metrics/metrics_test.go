package metrics

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql/engine"
)

func TestServesActivitiesOnLoopback(t *testing.T) {
	server, err := Serve("0", func() []engine.Activity {
		return []engine.Activity{{Name: `a "job"`, RowsOut: 7, StateBytes: 512, Checkpointed: time.Now(),
			Sources: []engine.SourceActivity{
				{Table: "orders", Rows: 10, Late: 2, Unreadable: 1,
					Watermark: time.UnixMilli(1500), Done: 40, Total: 100, Unit: "bytes"},
			}}}
	})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	if !strings.HasPrefix(server.Address.String(), "127.0.0.1:") {
		t.Fatalf("it listens at %s", server.Address)
	}
	response, err := http.Get("http://" + server.Address.String() + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	const query, source = `{query="a \"job\""} `, `{query="a \"job\"",source="orders"} `
	for _, want := range []string{
		"output_rows_total" + query + "7", "state_bytes" + query + "512", "checkpoint_age_seconds" + query,
		"source_rows_total" + source + "10", "late_rows_total" + source + "2", "rejected_rows_total" + source + "1",
		`source_lag{query="a \"job\"",source="orders",unit="bytes"} 60`, "watermark_seconds" + source + "1.5",
	} {
		if !strings.Contains(string(page), "streamsql_"+want) {
			t.Errorf("the page lacks %s:\n%s", want, page)
		}
	}
	if _, err := Serve(server.Address.String(), nil); err == nil {
		t.Error("a port that is taken was accepted")
	}
}
