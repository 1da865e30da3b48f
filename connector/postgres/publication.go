package postgres

import (
	"context"
	"strconv"

	"github.com/streamsql/streamsql/connector/internal/pgtext"
)

// unpublished returns those of the tables whose changes a publication lacks. Changes must be published
// under the partitions' own names, or the log would not tell when one of those is truncated.
func unpublished(
	ctx context.Context, admin session, publication string, tables []*description,
) (missing []*description, exists bool, err error) {
	settings, err := admin.query(ctx, `
		SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate, to_jsonb(p)->>'pubviaroot' = 'true'
		FROM pg_publication p WHERE pubname = $1`, publication)
	if err != nil || len(settings) == 0 {
		return tables, false, err
	}
	for _, d := range tables {
		if settings[0][0] != "t" || settings[0][1] == "t" && d.Partitioned {
			return nil, true, lasting("the publication %s leaves out some changes; run ALTER PUBLICATION %s SET "+
				"(publish = 'insert, update, delete, truncate', publish_via_partition_root = false)",
				publication, pgtext.QuoteName(publication))
		}
		leaves, err := admin.query(ctx, `
			SELECT count(*), count(to_jsonb(t)->>'rowfilter')
			FROM pg_publication_tables t JOIN pg_class c ON c.oid = format('%I.%I', schemaname, tablename)::regclass
			WHERE pubname = $1 AND c.oid IN (SELECT $2::oid UNION SELECT relid FROM pg_partition_tree($2::oid))`,
			publication, strconv.FormatUint(uint64(d.OID), 10))
		if err != nil {
			return nil, true, err
		}
		if leaves[0][1] != "0" {
			return nil, true, lasting("the publication %s filters the rows of %s; name one that has them all, "+
				"and filter in the query", publication, d.Name)
		}
		if leaves[0][0] == "0" && len(d.Leaves) > 0 {
			missing = append(missing, d)
		}
	}
	return missing, true, nil
}

// publish makes sure that a publication has some tables.
func publish(ctx context.Context, admin session, publication string, tables []*description) error {
	missing, exists, err := unpublished(ctx, admin, publication, tables)
	if err != nil || len(missing) == 0 {
		return err
	}
	statement := "CREATE PUBLICATION " + pgtext.QuoteName(publication) + " FOR TABLE "
	if exists {
		statement = "ALTER PUBLICATION " + pgtext.QuoteName(publication) + " ADD TABLE "
	}
	for i, d := range missing {
		if i > 0 {
			statement += ", "
		}
		statement += d.scanned()
	}
	const uniqueViolation = "23505"
	switch err := admin.run(ctx, statement); {
	case hasState(err, insufficientPrivilege):
		return lasting("the user may not publish the tables' changes; as their owner, run %s", statement)
	case hasState(err, duplicateObject), hasState(err, uniqueViolation):
		return publish(ctx, admin, publication, tables) // another query has just published some of them
	default:
		return err
	}
}

// scanned names the table with its partitions, but without the tables that merely inherit from it.
func (d *description) scanned() string {
	if d.Partitioned {
		return d.Name
	}
	return "ONLY " + d.Name
}
