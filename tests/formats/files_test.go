package formats

import (
	"path/filepath"
	"testing"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

func TestAvroFilesAreAddedToAndMatchedByName(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	one := filepath.Join(folder, "a.avro")
	db := harness.Open(t, "", "CREATE TABLE a (id INT, name STRING)"+with("path", one)+
		"INSERT INTO a VALUES (1, 'tea'); INSERT INTO a VALUES (2, NULL);"+
		"CREATE TABLE b (price DOUBLE, id BIGINT, region STRING) PARTITIONED BY (region)"+
		with("path", filepath.Join(folder, "b"), "format", "avro", "avro.codec", "zstandard")+
		"INSERT INTO b VALUES (0.5, 3, 'north');"+
		"CREATE TABLE other (id BIGINT, name STRING)"+with("path", one))
	db.Select("SELECT * FROM b").Expect("+I[0.5 3 north]").ExpectEnd()
	db.Select("SELECT * FROM '"+folder+"' ORDER BY id").
		Expect("+I[1 tea <nil>]", "+I[2 <nil> <nil>]", "+I[3 <nil> 0.5]").ExpectEnd()
	db.ExpectError("INSERT INTO other VALUES (4, 'salt')", "has another Avro schema")
	db.ExpectError("CREATE TABLE c (x INT)"+with("path", one)+"SELECT * FROM c", `none of the table's columns`)
	db.ExpectError("CREATE TABLE z (x INT)"+with("path", one+".gz"), "compresses its own blocks")
	db.ExpectError("CREATE TABLE d (x INT)"+with("path", one, "follow", "true"), "whole files")
}
