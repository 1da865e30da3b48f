package text

import (
	"fmt"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // zone names work on a machine that has no zone files

	"github.com/streamsql/streamsql/internal/types"
)

// zones holds each *time.Location that has been loaded, by name.
var zones sync.Map

// Zone returns the time zone with a name such as Europe/Berlin, or an offset such as GMT+08:00.
func Zone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	offset := strings.TrimPrefix(strings.TrimPrefix(name, "GMT"), "UTC")
	if len(offset) == len("+8") || len(offset) == len("+8:00") && offset[2] == ':' {
		offset = offset[:1] + "0" + offset[1:]
	}
	if micros, ok := ParseOffset([]byte(offset)); ok {
		zone, err = time.FixedZone(strings.Clone(name), int(micros/types.Second)), nil
	}
	if err != nil || name == "" {
		return nil, fmt.Errorf("%s is not a time zone: write a name such as Europe/Berlin, or an offset such as GMT+08:00", Excerpt([]byte(name)))
	}
	zones.Store(strings.Clone(name), zone)
	return zone, nil
}
