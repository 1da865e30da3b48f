import java.sql.*;
import java.util.*;

/** Prints what the JDBC driver's metadata says about the database. */
public class DescribeJdbc {
  static void print(ResultSet rows, String... leftOut) throws SQLException {
    ResultSetMetaData columns = rows.getMetaData();
    while (rows.next()) {
      for (int i = 1; i <= columns.getColumnCount(); i++) {
        if (!List.of(leftOut).contains(columns.getColumnLabel(i))) {
          System.out.print(rows.getString(i) + "|");
        }
      }
      System.out.println();
    }
    System.out.println();
  }

  public static void main(String[] args) throws SQLException {
    Map<String, String> env = System.getenv();
    String url = "jdbc:postgresql://" + env.get("PGHOST") + ":" + env.get("PGPORT") + "/" + env.get("PGDATABASE");
    try (Connection connection = DriverManager.getConnection(url, env.get("PGUSER"), env.get("PGPASSWORD"))) {
      DatabaseMetaData database = connection.getMetaData();
      String catalog = connection.getCatalog();
      System.out.println(catalog + " " + connection.getSchema() + " " + database.getMaxTableNameLength() + " "
          + database.getSQLKeywords().contains("ilike"));
      print(database.getSchemas(null, "%l%"));
      print(database.getTables(catalog, "public", "%", new String[] {"TABLE", "VIEW", "MATERIALIZED VIEW"}));
      print(database.getTables(null, "archive", null, null));
      for (String[] table : new String[][] {{"public", "orders"}, {"public", "totals"}, {"archive", "Old lines"}}) {
        print(database.getColumns(catalog, table[0], table[1], "%"));
        print(database.getPrimaryKeys(catalog, table[0], table[1]));
        print(database.getIndexInfo(catalog, table[0], table[1], false, true), "CARDINALITY", "PAGES");
        print(database.getImportedKeys(catalog, table[0], table[1]));
        print(database.getBestRowIdentifier(catalog, table[0], table[1], 0, true));
      }
      print(database.getFunctions(catalog, "public", "%"));
      print(database.getProcedures(catalog, "public", "%"));

      ResultSetMetaData result = connection.createStatement().executeQuery(
          "SELECT o.*, o.id AS again, o.id + 1 AS next, c.item FROM orders o, cheap c").getMetaData();
      for (int i = 1; i <= result.getColumnCount(); i++) {
        System.out.println(List.of(result.getColumnLabel(i), result.getColumnTypeName(i), result.getColumnType(i),
            result.getPrecision(i), result.getScale(i), result.getColumnClassName(i), result.isAutoIncrement(i),
            result.isNullable(i), result.getTableName(i)));
      }
    }
  }
}
