package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/streamsql/streamsql/engine"
)

// showProgress reports on long statements until stop is called, if standard error is a terminal.
func showProgress(screen *screen, db *engine.DB) (stop func()) {
	const period, patience = 250 * time.Millisecond, time.Second
	if !screen.errIsTerminal {
		return func() {}
	}
	stopping := make(chan struct{})
	go func() {
		for ticks := time.Tick(period); ; {
			select {
			case <-stopping:
				return
			case now := <-ticks:
				var status string
				for _, activity := range db.Activities() {
					if elapsed := now.Sub(activity.Started); !activity.Continuous && elapsed > patience {
						status = describeProgress(activity, elapsed)
					}
				}
				screen.showStatus(status)
			}
		}
	}()
	return func() {
		stopping <- struct{}{}
		screen.showStatus("")
	}
}

func describeProgress(activity engine.Activity, elapsed time.Duration) string {
	var rows, done, total int64
	var watermark time.Time
	endless := false
	for _, source := range activity.Sources {
		rows, done, total = rows+source.Rows, done+source.Done, total+source.Total
		endless = endless || source.Endless
		if !source.Watermark.IsZero() && (watermark.IsZero() || source.Watermark.Before(watermark)) {
			watermark = source.Watermark
		}
	}
	var parts []string
	if total > 0 && !endless {
		parts = append(parts, fmt.Sprintf("%d%%", min(100*done/total, 100)))
	}
	parts = append(parts, shortCount(float64(rows))+" rows", shortCount(float64(rows)/elapsed.Seconds())+"/s")
	if !watermark.IsZero() {
		parts = append(parts, "watermark "+watermark.UTC().Format(time.DateTime))
	}
	return strings.Join(append(parts, "state "+humanize.IBytes(uint64(max(activity.StateBytes, 0)))), ", ")
}

func shortCount(n float64) string {
	return strings.ReplaceAll(humanize.SIWithDigits(float64(int64(n)), 1, ""), " ", "")
}
