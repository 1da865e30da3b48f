package streamsql_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestCollectionsAreSlicesAndMaps(t *testing.T) {
	db := open(t, "", nil)
	exec(t, db, `CREATE TABLE t (a ARRAY<ROW<n INT, d DECIMAL(3, 1)>>, m MAP<STRING, INT ARRAY>, s MULTISET<INT>)`)
	want := []any{
		[]any{[]any{int64(1), "2.5"}, nil},
		map[string]any{"a": []any{}, "b": []any{int64(3)}, "c": nil},
		map[any]any{int64(7): int64(2)},
	}
	exec(t, db, "INSERT INTO t VALUES (?, ?, ?)", want...)
	typed := []any{want[0], map[string][]int{"c": nil, "b": {3}, "a": {}}, map[int]int{7: 2}}
	if err := db.Append(t.Context(), "t", want, typed); err != nil {
		t.Fatal(err)
	}
	changes := query(t, db, "SELECT *, COUNT(*) FROM t WHERE m = ? GROUP BY a, m, s", typed[1])
	if len(changes) != 1 {
		t.Fatalf("the rows differ: %v", changes)
	}
	if difference := cmp.Diff(append(want, int64(3)), changes[0].Values); difference != "" {
		t.Error(difference)
	}

	endless := []any{nil}
	endless[0] = endless
	for message, arg := range map[string]any{"nested more deeply": endless, "INT and STRING": []any{1, "a"}} {
		_, err := db.Exec(t.Context(), "SELECT ?", arg)
		expectError(t, err, message)
	}
	expectError(t, db.Append(t.Context(), "t", []any{nil, nil, map[int]int{1: 0}}), "count of at least 1")
}

func TestDriverTakesAndGivesCollections(t *testing.T) {
	var reversed []any
	var split map[string]any
	row := openSQL(t, "").QueryRowContext(t.Context(), "SELECT ARRAY_REVERSE(?), STR_TO_MAP('a=1')", []string{"x", "y"})
	if err := row.Scan(&reversed, &split); err != nil {
		t.Fatal(err)
	}
	want := []any{[]any{"y", "x"}, map[string]any{"a": "1"}}
	if difference := cmp.Diff(want, []any{reversed, split}); difference != "" {
		t.Error(difference)
	}
}

// The view's plan holds nested constants, and its state nested keys and values.
func TestCollectionsOutliveTheProcess(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir, nil)
	exec(t, db, "CREATE TABLE t (k ARRAY<STRING> PRIMARY KEY, m MAP<STRING, INT>)")
	exec(t, db, `CREATE MATERIALIZED VIEW v AS
		SELECT name, ARRAY_AGG(k ORDER BY n) AS sorted, ARRAY_AGG(n) AS arrived, COLLECT(t.m) AS maps
		FROM t JOIN t other USING (k), UNNEST(MAP_UNION(MAP['a', 0], other.m)) AS u (name, n) GROUP BY name`)
	exec(t, db, "INSERT INTO t VALUES (ARRAY['x'], MAP['a', 2, 'b', 5]), (ARRAY['y', NULL], MAP['a', 1])")
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	db = open(t, dir, nil)
	exec(t, db, "DELETE FROM t WHERE k = ARRAY['x']")
	exec(t, db, "INSERT INTO t VALUES (ARRAY[], MAP[])")
	got := query(t, db, "SELECT CAST(ROW(name, sorted, arrived, maps) AS STRING) FROM v")
	if want := "(a, [[], [y, NULL]], [1, 0], {{}=1, {a=1}=1})"; len(got) != 1 || got[0].Values[0] != want {
		t.Errorf("got %v, want %s", got, want)
	}
	_, err := db.Exec(t.Context(), "INSERT INTO t VALUES (ARRAY['y', NULL], NULL)")
	expectError(t, err, "duplicate key")
}
