package format

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/lazy"
	"github.com/streamsql/streamsql/internal/text"
)

var (
	localDate = lazy.Regexp(`^(\d{1,4})([-/.])(\d{1,2})[-/.](\d{1,4})(?:(?:,? +|T)(.+))?$`)
	namedDate = lazy.Regexp(`^(?:(\d{1,2})[- ]([A-Za-z]+)[- ]|([A-Za-z]+) (\d{1,2}),? )(\d{4})`)
	basicTime = lazy.Regexp(`^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)`)
	localTime = lazy.Regexp(`^(\d{1,2})(:\d\d(?::\d\d(?:[.,]\d+)?)?)` +
		`(?:[ \x{202f}]?([AaPp])[Mm])?( ?(?:Z|UTC|[-+][\d:]+))?$`)
)

// plainTime respells a date, a time of day or both in the ISO way.
func (n Notation) plainTime(value []byte) ([]byte, error) {
	const longest = 64
	if len(value) > longest || !bytes.ContainsAny(value, "0123456789") {
		return nil, errNotRespelt
	}
	separated := basicTime().ReplaceAllString(string(value), "$1-$2-$3 $4:$5:$6")
	parts := localDate().FindStringSubmatch(withMonthNumber(separated))
	if parts == nil {
		return plainClock(nil, string(value))
	}
	first, second, third := parts[1], parts[3], parts[4]
	var date string
	switch {
	case len(first) == 4:
		date = first + "-" + twoDigits(second) + "-" + twoDigits(third)
	case len(third) != 4:
		return nil, errNotRespelt
	case n.DateOrder == "mdy":
		date = third + "-" + twoDigits(first) + "-" + twoDigits(second)
	case n.DateOrder == "dmy" || parts[2] == ".":
		date = third + "-" + twoDigits(second) + "-" + twoDigits(first)
	case n.Prefix == "":
		return nil, errNotRespelt
	default:
		return nil, fmt.Errorf("dates such as %s are ambiguous: "+
			"set '%sdate-order' = 'dmy' if the day comes first, or 'mdy' if the month does",
			text.Excerpt(value), n.Prefix)
	}
	if parts[5] == "" {
		return []byte(date), nil
	}
	return plainClock([]byte(date+" "), parts[5])
}

// withMonthNumber respells a leading 31 Jan 2024, 31-Jan-2024 or January 31, 2024 with the year first.
func withMonthNumber(value string) string {
	parts := namedDate().FindStringSubmatch(value)
	if parts == nil {
		return value
	}
	for _, layout := range []string{"Jan", "January"} {
		if month, err := time.Parse(layout, parts[2]+parts[3]); err == nil {
			return fmt.Sprintf("%s-%d-%s%s", parts[5], month.Month(), parts[1]+parts[4], value[len(parts[0]):])
		}
	}
	return value
}

func plainClock(dst []byte, clock string) ([]byte, error) {
	parts := localTime().FindStringSubmatch(clock)
	if parts == nil {
		return nil, errNotRespelt
	}
	hour, _ := strconv.Atoi(parts[1])
	if half := strings.ToLower(parts[3]); half != "" {
		if hour > 12 {
			return nil, errNotRespelt
		}
		hour %= 12
		if half == "p" {
			hour += 12
		}
	}
	return fmt.Appendf(dst, "%02d%s%s", hour, strings.Replace(parts[2], ",", ".", 1), parts[4]), nil
}

func twoDigits(digits string) string {
	if len(digits) == 1 {
		return "0" + digits
	}
	return digits
}

const (
	weekdayPattern = `(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)`
	dayPattern     = `(?P<day>\d{1,2})`
	monthPattern   = `(?P<month>[A-Za-z]{3})`
	yearPattern    = `(?P<year>\d{4})`
	clockPattern   = `(?P<clock>\d\d:\d\d(?::\d\d(?:\.\d+)?)?)`
	offsetPattern  = `(?P<zone>[-+]\d{4})`
	zonePattern    = `(?: (?P<zone>[-+]\d{4}|[A-Z]{2,3}))?`
)

// loggedTimes are the forms in which programs print times.
var loggedTimes = []func() *regexp.Regexp{
	// The access logs of nginx and Apache: 31/Jan/2024:10:15:00 +0100
	lazy.Regexp(`^` + dayPattern + `/` + monthPattern + `/` + yearPattern + `:` + clockPattern +
		zonePattern + `$`),
	// Go: 2024-01-31 10:15:00.5 +0100 CET m=+0.01
	lazy.Regexp(`^` + yearPattern + `-(?P<month>\d\d)-` + dayPattern + ` ` + clockPattern + ` ` +
		offsetPattern + ` [-+\w]+(?: m=[-+][\d.]+)?$`),
	// Mail and HTTP: Wed, 31 Jan 2024 10:15:00 +0100 (CET)
	lazy.Regexp(`^(?:(?P<mail>` + weekdayPattern + `), +)?` + dayPattern + ` ` + monthPattern + ` ` +
		yearPattern + ` ` + clockPattern + zonePattern + `(?: \(.*\))?$`),
	// Apache's error log and the date command: Wed Jan 31 10:15:00 UTC 2024
	lazy.Regexp(`^` + weekdayPattern + ` ` + monthPattern + ` +` + dayPattern + ` ` + clockPattern +
		zonePattern + ` ` + yearPattern + `$`),
}

// mailZones are the names that RFC 5322 defines. Outside mail they are ambiguous: CST is also China's.
var mailZones = map[string]string{
	"EST": "-0500", "EDT": "-0400", "CST": "-0600", "CDT": "-0500",
	"MST": "-0700", "MDT": "-0600", "PST": "-0800", "PDT": "-0700",
}

// plainLoggedTime respells one of loggedTimes, which may be in square brackets, in the ISO way.
func plainLoggedTime(value []byte) ([]byte, error) {
	logged := strings.TrimSuffix(strings.TrimPrefix(string(value), "["), "]")
	for _, compiled := range loggedTimes {
		form := compiled()
		parts := form.FindStringSubmatch(logged)
		if parts == nil {
			continue
		}
		part := func(name string) string {
			if at := form.SubexpIndex(name); at >= 0 {
				return parts[at]
			}
			return ""
		}
		month, zone := part("month"), part("zone")
		if named, err := time.Parse("Jan", month); err == nil {
			month = strconv.Itoa(int(named.Month()))
		}
		if part("mail") != "" {
			zone = cmp.Or(mailZones[zone], zone)
		}
		switch {
		case zone == "GMT" || zone == "UTC" || zone == "UT":
			zone = "Z"
		case zone != "" && zone[0] >= 'A':
			return nil, fmt.Errorf("%s names the zone %s, which may mean several; "+
				"the time needs an offset, such as +0100", text.Excerpt(value), zone)
		}
		return fmt.Appendf(nil, "%s-%s-%s %s%s", part("year"), month, part("day"), part("clock"), zone), nil
	}
	return nil, errNotRespelt
}
