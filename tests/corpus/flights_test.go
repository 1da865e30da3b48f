// Package corpus runs queries over public data sets, in the folder that $STREAMSQL_CORPUS names.
package corpus

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/types"
)

// countFlights runs a join of January 2013's flights out of New York with the weather at their
// airports. It returns the number of rows, and the warnings.
func countFlights(t *testing.T, settings map[string]string, flightDelay, join string) (rows int, warnings string) {
	corpus := os.Getenv("STREAMSQL_CORPUS")
	if corpus == "" {
		t.Skip("set STREAMSQL_CORPUS to a folder whose nycflights13/ holds flights.csv and weather.csv for January")
	}
	db, err := streamsql.Open("", &streamsql.Options{Settings: settings, Notify: func(message string) {
		warnings += message + "\n"
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for name, delay := range map[string]string{"flights": flightDelay, "weather": "'32' DAY"} {
		path := types.QuoteText(filepath.Join(corpus, "nycflights13", name+".csv"))
		declaration := fmt.Sprintf("CREATE STREAM %s (WATERMARK FOR time_hour AS time_hour - INTERVAL %s) WITH "+
			"('path' = %s)", name, delay, path)
		if _, err := db.Exec(t.Context(), declaration); err != nil {
			t.Fatal(err)
		}
	}
	result, err := db.Query(t.Context(), "SELECT f.flight, w.temp FROM flights f "+join)
	if err != nil {
		t.Fatal(err)
	}
	for result.Next() {
		rows++
	}
	if err := result.Err(); err != nil {
		t.Fatal(err)
	}
	return rows, warnings
}

const withinAnHour = "JOIN weather w WITHIN INTERVAL '1' HOUR ON f.origin = w.origin"

func TestFlightsMeetTheirWeather(t *testing.T) {
	const inclusive = `JOIN weather w ON f.origin = w.origin
		AND w.time_hour BETWEEN f.time_hour - INTERVAL '1' HOUR AND f.time_hour + INTERVAL '1' HOUR`
	for join, want := range map[string]int{withinAnHour: 26952, "LEFT " + withinAnHour: 26952 + 52, inclusive: 80884} {
		for _, settings := range []map[string]string{nil, {"debug.step-rows": "100"},
			{"execution.runtime-mode": "batch"}} {
			if rows, warnings := countFlights(t, settings, "'18' HOUR", join); rows != want || warnings != "" {
				t.Errorf("%s, with %v: %d rows, want %d\n%s", join, settings, rows, want, warnings)
			}
		}
	}
}

func TestLateFlightsAreReported(t *testing.T) {
	if _, warnings := countFlights(t, nil, "'1' HOUR", withinAnHour); !regexp.MustCompile(`\b17,?768\b`).
		MatchString(warnings) {
		t.Errorf("no warning of 17,768 late flights in:\n%s", warnings)
	}
}
