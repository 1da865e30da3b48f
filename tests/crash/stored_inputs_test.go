//go:build unix

package crash

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"time"
)

// storedRows is how many rows each input of a stored folder has, half a second apart.
const storedRows = 300

// breakable are the inputs in which a recording puts an unreadable line, which stops every job.
var breakable = []string{"a.csv", "c/2.csv", "changes.json"}

// writeStoredInputs makes the files that testdata/stored/tables.sql declares.
func (f folder) writeStoredInputs() {
	random, start := rand.New(rand.NewPCG(7, 7)), time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	at := func(row, lateMillis int) string {
		return start.Add(time.Duration(500*row-lateMillis) * time.Millisecond).Format("2006-01-02 15:04:05.000")
	}
	rest := func() (note string, price, x float64) {
		return fmt.Sprint("n", random.IntN(6)), float64(random.IntN(10000)) / 100, float64(random.IntN(40)) / 4
	}
	files := map[string][]byte{"shops.csv": []byte("k,name,rate\n")}
	for row := range storedRows {
		for _, name := range []string{"a.csv", "b.csv", fmt.Sprintf("c/%d.csv", 1+row%2)} {
			key, late := fmt.Sprint(random.IntN(30)), 0
			if random.IntN(25) == 0 {
				key = ""
			}
			if name[0] != 'c' && row%7 == 6 {
				late = 900
			}
			note, price, x := rest()
			files[name] = fmt.Appendf(files[name], "%d,%s,%s,%s,%.2f,%g\n", row, key, at(row, late), note, price, x)
		}
	}
	live := map[int]string{}
	for row := range storedRows {
		key := random.IntN(20)
		note, price, x := rest()
		before, op := live[key], "u"
		after := fmt.Sprintf(`{"k":%d,"n":%d,"ts":%q,"note":%q,"price":%.2f,"x":%g}`,
			key, row, at(row, 0), note, price, x)
		const change = `{"before":%s,"after":%s,"op":%q}` + "\n"
		files["versions.json"] = fmt.Appendf(files["versions.json"], change, "null", after, "c")
		live[key] = after
		if before == "" {
			before, op = "null", "c"
		} else if random.IntN(5) == 0 {
			after, op, live[key] = "null", "d", ""
		}
		files["changes.json"] = fmt.Appendf(files["changes.json"], change, before, after, op)
	}
	for k := range 25 {
		files["shops.csv"] = fmt.Appendf(files["shops.csv"], "%d,shop %d,%d\n", k, k, random.IntN(25))
	}
	must(f.T, os.Mkdir(f.path("c"), 0o700))
	for name, content := range files {
		f.write(name, content)
	}
}

// breakInputs makes a line unreadable two thirds of the way through each breakable input.
func (f folder) breakInputs() (repair func()) {
	whole := map[string][]byte{}
	for _, name := range breakable {
		whole[name] = f.read(name)
		lines := bytes.SplitAfter(whole[name], []byte("\n"))
		lines[len(lines)*2/3] = []byte("fault,fault,fault,fault,fault,fault\n")
		f.write(name, bytes.Join(lines, nil))
	}
	return func() {
		for name, content := range whole {
			f.write(name, content)
		}
	}
}
