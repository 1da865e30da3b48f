package text

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/streamsql/streamsql/internal/types"
)

const rounds = 50_000

func randomText(r *rand.Rand, alphabet string, longest int) []byte {
	text := make([]byte, r.IntN(longest+1))
	for i := range text {
		text[i] = alphabet[r.IntN(len(alphabet))]
	}
	return text
}

func TestNumbersAgreeWithStrconv(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for i := range rounds {
		spelling := randomText(r, []string{"0123456789", "0123456789.-", "019+-.e "}[i%3], 21)
		wantInt, err := strconv.ParseInt(string(spelling), 10, 64)
		if got, ok := ParseInt(spelling); ok != (err == nil) || ok && got != wantInt {
			t.Fatalf("ParseInt(%q) = %d, %v", spelling, got, ok)
		}
		wantFloat, err := strconv.ParseFloat(string(spelling), 64)
		got, ok := ParseFloat(spelling, 64)
		if ok != (err == nil) || ok && math.Float64bits(got) != math.Float64bits(wantFloat) {
			t.Fatalf("ParseFloat(%q) = %v, %v", spelling, got, ok)
		}
	}
}

func TestFloatsReadBack(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range rounds {
		f := math.Float64frombits(r.Uint64())
		spelling := AppendFloat(nil, f, 64)
		if got, ok := ParseFloat(spelling, 64); !ok || got != f && !math.IsNaN(f) {
			t.Fatalf("%v is spelled %s, which reads as %v", f, spelling, got)
		}
	}
}

func TestTimestampsAgreeWithTime(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range rounds {
		micros := types.MinTimestamp + r.Int64N(types.MaxTimestamp-types.MinTimestamp)
		want := time.UnixMicro(micros).UTC().Format("2006-01-02 15:04:05.000000")
		if got := AppendTimestamp(nil, micros, 6); string(got) != want {
			t.Fatalf("AppendTimestamp gives %s, want %s", got, want)
		}
		if got, ok := ParseTimestamp([]byte(want), 3, nil); !ok || got != types.FloorTo(micros, types.Millisecond) {
			t.Fatalf("ParseTimestamp(%s) = %d, %v; want %d", want, got, ok, micros)
		}
		damaged := []byte(want[:len(time.DateTime)])
		damaged[[]int{3, 5, 6, 8, 9, 11, 12, 14, 17}[r.IntN(9)]] = "0123456789x"[r.IntN(11)]
		parsed, err := time.Parse(time.DateTime, string(damaged))
		if got, ok := ParseTimestamp(damaged, 6, nil); ok != (err == nil) || ok && got != parsed.UnixMicro() {
			t.Fatalf("ParseTimestamp(%s) = %d, %v; time.Parse gives %v, %v", damaged, got, ok, parsed, err)
		}
	}
}

func TestParseValue(t *testing.T) {
	berlin, err := Zone("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		of         types.Type
		text, want string
	}{
		{types.TinyInt, "-128", "-128"},
		{types.TinyInt, "128", `"128" is out of range for TINYINT`},
		{types.Int, "1.5", `"1.5" is not a valid INT`},
		{types.Decimal(4, 2), "99.994", "99.99"},
		{types.Decimal(4, 2), "99.995", `"99.995" is out of range for DECIMAL(4, 2)`},
		{types.Double, "0x10", `"0x10" is not a valid DOUBLE`},
		{types.Boolean, "YES", "true"},
		{types.String, "\xff", `"\xff" is not a valid STRING: it is not UTF-8`},
		{types.Date, "2024-2-9", "2024-02-09"},
		{types.Time(3), "7:05", "07:05:00.000"},
		{types.Timestamp(3), "2024-01-01T10:00:00.123456789+02:00", "2024-01-01 08:00:00.123"},
		{types.TimestampLTZ(0), "2024-07-01 10:00:00Z", "2024-07-01 12:00:00"},
		{types.TimestampLTZ(0), "2024-03-31 02:30:00", "2024-03-31 03:30:00"},
	} {
		value, err := ParseValue(c.of, c.text, berlin)
		got := Format(c.of, value, berlin)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%q as %s gives %s, want %s", c.text, c.of, got, c.want)
		}
	}
}

func TestLayoutsAgreeWithTime(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for pattern, reference := range map[string]string{
		"yyyy-MM-dd HH:mm:ss":               time.DateTime,
		"yyyyMMddHHmmssSSS":                 "20060102150405000",
		"yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX":   "2006-01-02T15:04:05.000000Z07:00",
		"EEE, d MMM yy h:mm a Z":            "Mon, 2 Jan 06 3:04 PM -0700",
		"EEEE MMMM dd yyyy, hh 'o''clock'a": "Monday January 02 2006, 03 o'clockPM",
		"yyyy年DDD":                          "2006年002",
	} {
		layout, err := NewLayout(pattern, DateTimeFormatter)
		if err != nil {
			t.Fatal(err)
		}
		for range 1000 {
			zone := time.FixedZone("", (r.IntN(25)-12)*1800)
			instant := time.Unix(1e9+r.Int64N(1e9), 0).In(zone)
			spelling := instant.Format(reference)
			if got := layout.Append(nil, types.WallClock(instant.UnixMicro(), zone), instant); string(got) != spelling {
				t.Fatalf("%s gives %s, want %s", pattern, got, spelling)
			}
			want, err := time.ParseInLocation(reference, spelling, zone)
			got, ok := layout.Parse([]byte(spelling))
			wantClock := types.WallClock(want.UnixMicro(), zone)
			rightOffset := !layout.HasZone() || got.WallClock-got.Offset == want.UnixMicro()
			if err != nil || !ok || len(got.Rest) > 0 || got.WallClock != wantClock || !rightOffset {
				t.Fatalf("%s reads %s as %v, %v; want %v, %v", pattern, spelling, got, ok, want, err)
			}
		}
	}
}

func TestBadLayoutsAndTimesAreRefused(t *testing.T) {
	for _, pattern := range []string{"yyyy-MM-ddTHH", "yyyy 'open"} {
		if _, err := NewLayout(pattern, DateTimeFormatter); err == nil {
			t.Errorf("%q is accepted", pattern)
		}
	}
	layout, _ := NewLayout("dd/MM/yyyy HH", DateTimeFormatter)
	for _, spelling := range []string{"", "30/02/2024 01", "01/13/2024 01", "01/01/2024 25", "01-01-2024 01"} {
		if _, ok := layout.Parse([]byte(spelling)); ok {
			t.Errorf("%q is accepted", spelling)
		}
	}
}

func TestZoneOffsets(t *testing.T) {
	for name, want := range map[string]int{"UTC": 0, "GMT+08:00": 480, "UTC-3": -180, "+5:30": 330, "Asia/Tokyo": 540} {
		zone, err := Zone(name)
		if err != nil {
			t.Fatal(err)
		}
		if _, got := time.Unix(0, 0).In(zone).Zone(); got != want*60 {
			t.Errorf("%s is %d s east, want %d min", name, got, want)
		}
	}
	for _, name := range []string{"", "GMT+25", "Mars/Olympus"} {
		if _, err := Zone(name); err == nil {
			t.Errorf("%q is accepted", name)
		}
	}
}

func TestJSONStringsReadBack(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	for range 1000 {
		value := append(randomText(r, "a\"\\\n\t\r\x00\x1f/<", 8), "é"...)
		var got string
		if err := json.Unmarshal(AppendJSONString(nil, value), &got); err != nil || got != string(value) {
			t.Fatalf("%q reads back as %q, %v", value, got, err)
		}
	}
}
