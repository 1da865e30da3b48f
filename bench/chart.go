package main

import (
	"os"
	"slices"
	"text/template"
	"time"
)

// timing is the wall times of one query, which one group of bars shows.
type timing struct {
	query               string
	ours, duckDB, flink time.Duration
}

// bar is one line of the chart, in pixels.
type bar struct {
	Query, Engine, Seconds, Color string
	Y, Width                      int
}

var chartTemplate = template.Must(template.New("").Parse(
	`<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{{.Height}}" font-family="sans-serif" font-size="13">
<title>Seconds for each query. Shorter is faster.</title>
<rect width="100%" height="100%" fill="white"/>
{{range .Bars}}<g transform="translate(200 {{.Y}})"><text x="-190" y="13" font-weight="bold">{{.Query}}</text>` +
		`<text x="-6" y="13" text-anchor="end">{{.Engine}}</text>` +
		`<rect width="{{.Width}}" height="16" fill="{{.Color}}"/>` +
		`<text x="{{.Width}}" dx="6" y="13">{{.Seconds}} s</text></g>
{{end}}</svg>
`))

// writeChart draws the timings as bars on one linear scale.
func writeChart(path string, timings []timing) error {
	const lineHeight, margin, longestBar = 19, 12, 480
	longest := time.Nanosecond
	for _, t := range timings {
		longest = slices.Max([]time.Duration{longest, t.ours, t.duckDB, t.flink})
	}
	chart := struct {
		Bars   []bar
		Height int
	}{Height: margin}
	add := func(query, engine, color string, wall time.Duration) {
		chart.Bars = append(chart.Bars,
			bar{query, engine, seconds(wall), color, chart.Height, int(longestBar * wall / longest)})
		chart.Height += lineHeight
	}
	for _, t := range timings {
		add(t.query, "streamsql", "#0b6e4f", t.ours)
		add("", "DuckDB", "#d9a400", t.duckDB)
		add("", "Flink", "#8a8f98", t.flink)
		chart.Height += margin
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return chartTemplate.Execute(file, chart)
}
