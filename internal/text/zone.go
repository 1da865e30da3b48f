package text

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // zone names work on a machine that has no zone files

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
)

// shortNames has the three-letter names that Java gives to whole zones, summer time included.
var shortNames = map[string]string{
	"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires",
	"ART": "Africa/Cairo", "AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka",
	"CAT": "Africa/Harare", "CNT": "America/St_Johns", "CST": "America/Chicago", "CTT": "Asia/Shanghai",
	"EAT": "Africa/Addis_Ababa", "ECT": "Europe/Paris", "IET": "America/Indiana/Indianapolis",
	"IST": "Asia/Kolkata", "JST": "Asia/Tokyo", "MIT": "Pacific/Apia", "NET": "Asia/Yerevan",
	"NST": "Pacific/Auckland", "PLT": "Asia/Karachi", "PNT": "America/Phoenix", "PRT": "America/Puerto_Rico",
	"PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal", "VST": "Asia/Ho_Chi_Minh",
}

// abbreviations has the offsets of the abbreviations that a date pattern reads after a time. CST and BST are taken as
// Java takes them, for Chicago's and London's. Others that stand for several zones, such as IST, are left out.
var abbreviations = map[string]int64{
	"Z": 0, "UT": 0, "WET": 0, "WEST": types.Hour, "BST": types.Hour, "CET": types.Hour, "CEST": 2 * types.Hour,
	"EET": 2 * types.Hour, "EEST": 3 * types.Hour, "MSK": 3 * types.Hour, "HKT": 8 * types.Hour,
	"SGT": 8 * types.Hour, "JST": 9 * types.Hour, "KST": 9 * types.Hour, "AEST": 10 * types.Hour,
	"AEDT": 11 * types.Hour, "NZST": 12 * types.Hour, "NZDT": 13 * types.Hour, "HST": -10 * types.Hour,
	"AKST": -9 * types.Hour, "AKDT": -8 * types.Hour, "PST": -8 * types.Hour, "PDT": -7 * types.Hour,
	"MST": -7 * types.Hour, "MDT": -6 * types.Hour, "CST": -6 * types.Hour, "CDT": -5 * types.Hour,
	"EST": -5 * types.Hour, "EDT": -4 * types.Hour,
}

// zones holds each *time.Location that has been loaded, by name.
var zones sync.Map

// Zone returns the time zone with a name such as Europe/Berlin or PST, or an offset such as GMT+08:00.
func Zone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(cmp.Or(shortNames[name], name))
	offset := strings.TrimPrefix(strings.TrimPrefix(name, "GMT"), "UTC")
	if len(offset) == len("+8") || len(offset) == len("+8:00") && offset[2] == ':' {
		offset = offset[:1] + "0" + offset[1:]
	}
	if micros, ok := ParseOffset([]byte(offset)); ok {
		zone, err = time.FixedZone(strings.Clone(name), int(micros/types.Second)), nil
	}
	if err != nil || name == "" {
		return nil, diag.InvalidParameter.Wrap(fmt.Errorf(
			"%s is not a time zone: write a name such as Europe/Berlin, or an offset such as GMT+08:00",
			Excerpt([]byte(name))))
	}
	zones.Store(strings.Clone(name), zone)
	return zone, nil
}
