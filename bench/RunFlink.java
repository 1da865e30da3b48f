import java.nio.charset.StandardCharsets;
import java.util.StringJoiner;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.types.Row;
import org.apache.flink.util.CloseableIterator;

/**
 * Runs the statements on standard input, each ending in a semicolon and a line break, on an
 * in-process Flink bound to loopback. Arguments are settings, as KEY=VALUE.
 */
public class RunFlink {
    public static void main(String[] settings) throws Exception {
        Configuration configuration = new Configuration();
        for (String key : new String[] {"rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
            configuration.setString(key, "127.0.0.1");
        }
        for (String setting : settings) {
            String[] keyAndValue = setting.split("=", 2);
            configuration.setString(keyAndValue[0], keyAndValue[1]);
        }
        TableEnvironment flink = TableEnvironment.create(configuration);
        for (String statement : new String(System.in.readAllBytes(), StandardCharsets.UTF_8).split(";\n")) {
            TableResult result = flink.executeSql(statement);
            if (statement.startsWith("INSERT")) {
                System.out.println(result.getJobClient().get().getJobExecutionResult().get().getNetRuntime() + "ms");
            } else if (statement.startsWith("SELECT")) {
                printLastRow(result.collect());
            }
        }
        System.exit(0);
    }

    private static void printLastRow(CloseableIterator<Row> rows) {
        Row last = new Row(0);
        while (rows.hasNext()) {
            last = rows.next();
        }
        StringJoiner line = new StringJoiner(",");
        for (int i = 0; i < last.getArity(); i++) {
            line.add(String.valueOf(last.getField(i)));
        }
        System.out.println(line);
    }
}
