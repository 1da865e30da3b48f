package bind

import (
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/settings"
)

// placeEarlyFire gives the delay of an EARLY_FIRE hint to the outer joins of its query block.
func (b *Binder) placeEarlyFire(hint ast.Hint, joins []joinedSources) error {
	delay, err := b.earlyFireDelay(hint)
	if err != nil {
		return err
	}
	placed := false
	for _, candidate := range joins {
		if kind := candidate.join.Kind; kind != plan.Inner && !kind.LeftOnly() {
			candidate.join.EarlyFire, placed = delay, true
		}
	}
	if !placed {
		b.warn("hint %s is ignored: its query has no outer join", plan.EarlyFireHint)
	}
	return nil
}

func (b *Binder) earlyFireDelay(hint ast.Hint) (delay time.Duration, err error) {
	for _, option := range hint.Options {
		switch value := strings.ToLower(option.Value); option.Key {
		case "delay":
			delay, err = settings.ParseDuration(option.Value)
			if err != nil || delay < time.Millisecond {
				return 0, diag.Errorf(option.ValuePos, "the delay of EARLY_FIRE must be a duration of at least 1 ms")
			}
		case "time-mode":
			if value == "proctime" {
				b.warn("the 'time-mode' of %s is ignored: the delay goes by the watermark, which "+
					"'table.exec.source.idle-timeout' moves on while the streams are silent", plan.EarlyFireHint)
			} else if value != "rowtime" {
				return 0, diag.Errorf(option.ValuePos, "the 'time-mode' of EARLY_FIRE is 'rowtime' or 'proctime'")
			}
		case "target":
			if value != "interval_join" {
				return 0, diag.Errorf(option.ValuePos, "the 'target' of EARLY_FIRE can only be 'interval_join'")
			}
		default:
			return 0, diag.Errorf(option.Pos, "EARLY_FIRE has no option %q", option.Key).
				Suggest(option.Key, []string{"delay", "time-mode", "target"})
		}
	}
	if delay == 0 {
		return 0, diag.Errorf(hint.Name.Pos, "EARLY_FIRE needs a delay").WithHint("write EARLY_FIRE('delay' = '5 s')")
	}
	return delay, nil
}
