import java.io.StringReader;
import java.io.StringWriter;
import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;
import org.postgresql.PGConnection;

/** Uses a server as an application would with the JDBC driver. */
public class UseJdbc {
    interface Work {
        void run() throws Exception;
    }

    static void expect(Object got, Object want) {
        assert Objects.deepEquals(got, want) : "got " + got + ", want " + want;
    }

    static void expectState(String state, Work work) throws Exception {
        try {
            work.run();
            throw new AssertionError("there was no error " + state);
        } catch (SQLException error) {
            expect(error.getSQLState(), state);
        }
    }

    static Connection connect(String parameters) throws SQLException {
        var env = System.getenv();
        var url = "jdbc:postgresql://%s:%s/shop?%s".formatted(env.get("PGHOST"), env.get("PGPORT"), parameters);
        return DriverManager.getConnection(url, env.get("PGUSER"), env.get("PGPASSWORD"));
    }

    static long number(Connection conn, String query) throws SQLException {
        try (var statement = conn.createStatement(); var rows = statement.executeQuery(query)) {
            rows.next();
            return rows.getLong(1);
        }
    }

    /** From the fifth use of a statement the driver names it, and asks for binary values. */
    static void values(Connection conn) throws Exception {
        conn.createStatement().execute("""
            CREATE TABLE every (id INT PRIMARY KEY, ok BOOLEAN, small SMALLINT, big BIGINT, r REAL, d DOUBLE PRECISION,
              n NUMERIC(20, 4), s TEXT, b BYTEA, day DATE, t TIME(6), ts TIMESTAMP(6), tz TIMESTAMPTZ, old TIMESTAMP(3))""");
        Object[] row = {0, true, (short) -7, 1L << 62, 1.5f, -1e-300, new BigDecimal("-1234567890123456.0001"),
            "it's \u00e9", new byte[] {0, -1}, LocalDate.of(1969, 7, 20), LocalTime.of(23, 59, 59, 999_999_000),
            LocalDateTime.of(2024, 2, 29, 1, 2, 3, 456_789_000), OffsetDateTime.parse("2024-02-29T01:02:03Z"),
            Timestamp.valueOf("2001-02-03 04:05:06.789")};
        var insert = conn.prepareStatement("INSERT INTO every VALUES (?" + ", ?".repeat(row.length - 1) + ")");
        var lookup = conn.prepareStatement("SELECT * FROM every WHERE id = ?");
        for (int id = 0; id < 8; id++) {
            row[0] = id;
            for (int i = 0; i < row.length; i++) {
                insert.setObject(i + 1, row[i]);
            }
            expect(insert.executeUpdate(), 1);
            lookup.setLong(1, id);
            var found = lookup.executeQuery();
            expect(found.next(), true);
            for (int i = 0; i < row.length; i++) {
                expect(row[i] instanceof byte[] ? found.getBytes(i + 1) : found.getObject(i + 1, row[i].getClass()), row[i]);
            }
        }
        for (int i = 0; i < row.length; i++) {
            insert.setObject(i + 1, i == 0 ? -1 : null);
        }
        insert.executeUpdate();
        expect(number(conn, "SELECT COUNT(*) FROM every WHERE s IS NULL AND ts IS NULL"), 1L);
        var columns = lookup.getMetaData();
        expect(List.of(columns.getColumnLabel(7), columns.getColumnType(7), columns.getPrecision(7), columns.getScale(7)),
            List.of("n", Types.NUMERIC, 20, 4));
    }

    static void batches(Connection conn) throws Exception {
        conn.createStatement().execute("CREATE TABLE accounts (id INT PRIMARY KEY, balance INT)");
        int next = 0;
        for (var parameters : List.of("", "reWriteBatchedInserts=true", "preferQueryMode=simple")) {
            try (var other = connect(parameters)) {
                var insert = other.prepareStatement("INSERT INTO accounts (id, balance) VALUES (?, ?)");
                for (int i = 0; i < 300; i++) {
                    insert.setInt(1, next++);
                    insert.setInt(2, 100);
                    insert.addBatch();
                }
                expect(insert.executeBatch().length, 300);
            }
        }
        var copier = conn.unwrap(PGConnection.class).getCopyAPI();
        expect(copier.copyIn("COPY accounts FROM STDIN (FORMAT csv)", new StringReader("900,1\n901,\n")), 2L);
        var copied = new StringWriter();
        copier.copyOut("COPY (SELECT * FROM accounts WHERE id > 898 ORDER BY id) TO STDOUT CSV", copied);
        expect(copied.toString(), "899,100\n900,1\n901,\n");
    }

    static void transactions(Connection conn) throws Exception {
        try (var other = connect("")) {
            other.setAutoCommit(false);
            other.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
            var reading = other.createStatement();
            reading.setFetchSize(50);
            var rows = reading.executeQuery("SELECT id FROM accounts ORDER BY id");
            var update = other.prepareStatement("UPDATE accounts SET balance = 0 WHERE id = ?");
            for (int id = 0; id < 902; id++) {
                expect(List.of(rows.next(), rows.getInt(1)), List.of(true, id));
                update.setInt(1, id);
                expect(update.executeUpdate(), 1);
            }
            expect(rows.next(), false);
            conn.createStatement().execute("DELETE FROM accounts WHERE id = 0");
            expectState("40001", other::commit);
            expect(number(other, "SELECT SUM(balance) FROM accounts"), 89_901L);
            other.rollback();
            other.setReadOnly(true);
            expectState("25006", update::executeUpdate);
        }
        var endless = conn.createStatement();
        endless.setQueryTimeout(1);
        expectState("57014", () -> endless.executeQuery("SUBSCRIBE TO accounts"));
        expect(conn.isValid(60), true);
    }

    public static void main(String[] args) throws Exception {
        try (var conn = connect("")) {
            values(conn);
            batches(conn);
            transactions(conn);
        }
    }
}
