//go:build unix

package crash

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Format 1 gave other types to decimals past 38 digits. The folder has the scripts that made it: setup.sql ran to its
// end, and job.sql was stopped at the 15th of 20 rows of 1.25.
const decimalsOfFormat1 = "testdata/format1-decimals.zip"

func TestViewsOfFormat1KeepTheirDecimalTypes(t *testing.T) {
	f := unpack(t, decimalsOfFormat1)
	f.expect(1, "has a fraction", "--db=db", "-c", "INSERT INTO fees VALUES (4, 0, 19.99, 0)")
	got := f.succeed("--db=db", "--format=csv", "-c", `
		SELECT * FROM totals;
		INSERT INTO fees VALUES (4, 7, 1, NULL);
		DELETE FROM fees WHERE id = 3;
		SELECT * FROM paired;`)
	got += f.succeed("--db=db", "--format=csv", "-c", `
		SELECT * FROM totals;
		CREATE MATERIALIZED VIEW anew AS SELECT SUM(x) * 2 AS twice FROM fees;
		SELECT * FROM anew`)
	want := `twice,summed,chosen,spread
3.000001,3.000001,23.0,4.666666666666667
id,n
4,7
twice,summed,chosen,spread
17.000001,17.000001,24.0,0.25
twice
17.00000082
`
	if difference := cmp.Diff(want, got); difference != "" {
		t.Errorf("(-want +got):\n%s", difference)
	}
}

func TestAJobOfFormat1KeepsItsDecimalTypes(t *testing.T) {
	f := unpack(t, decimalsOfFormat1)
	f.expect(0, "resumes", "--db=db", "job.sql")
	rows := f.results()["sums.json"]
	for row := range rows {
		if len(rows) == 1 && strings.Contains(row, `"a":50.00000000,"b":50.00000000`) {
			return
		}
	}
	t.Errorf("both sums should be 50: %v", rows)
}
