package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql/engine"
)

func TestActivitiesBecomeSeries(t *testing.T) {
	handler := Handler(func() []engine.Activity {
		return []engine.Activity{{Name: `a "job"`, RowsOut: 7, StateBytes: 512, Checkpointed: time.Now(),
			Sources: []engine.SourceActivity{
				{Table: "orders", Rows: 10, Late: 2, Unreadable: 1,
					Watermark: time.UnixMilli(1500), Done: 40, Total: 100, Unit: "bytes"},
			}}}
	})
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	page := response.Body.String()
	const query, source = `{query="a \"job\""} `, `{query="a \"job\"",source="orders"} `
	for _, want := range []string{
		"output_rows_total" + query + "7", "state_bytes" + query + "512", "checkpoint_age_seconds" + query,
		"source_rows_total" + source + "10", "late_rows_total" + source + "2", "rejected_rows_total" + source + "1",
		`source_lag{query="a \"job\"",source="orders",unit="bytes"} 60`, "watermark_seconds" + source + "1.5",
	} {
		if !strings.Contains(page, "streamsql_"+want) {
			t.Errorf("the page lacks %s:\n%s", want, page)
		}
	}
}
