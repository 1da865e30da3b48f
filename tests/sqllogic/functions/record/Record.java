import java.math.BigDecimal;
import java.nio.file.*;
import java.time.*;
import java.time.format.DateTimeFormatter;
import java.util.*;
import java.util.regex.*;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.Project;
import org.apache.calcite.rel.core.Values;
import org.apache.calcite.rex.RexNode;
import org.apache.flink.api.common.functions.*;
import org.apache.flink.table.api.*;
import org.apache.flink.table.api.internal.TableEnvironmentImpl;
import org.apache.flink.table.data.*;
import org.apache.flink.table.planner.calcite.FlinkPlannerImpl;
import org.apache.flink.table.planner.codegen.*;
import org.apache.flink.table.planner.delegation.PlannerBase;
import org.apache.flink.table.types.logical.*;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;
import scala.Option;

/**
 * Writes Flink's answers into .slt files. It takes each query that reads no table and has no "skipif flink"
 * before it, and runs the code that Flink generates for its expressions, without a cluster.
 */
public final class Record {
    static final Pattern ZONE = Pattern.compile("SET 'table.local-time-zone' = '(.*)'");
    static final Pattern READS_A_TABLE = Pattern.compile("FROM [(a-z]");

    final TableEnvironmentImpl flink =
            (TableEnvironmentImpl) TableEnvironment.create(EnvironmentSettings.inStreamingMode());

    public static void main(String[] files) throws Exception {
        Record recorder = new Record();
        for (String file : files) {
            recorder.flink.getConfig().setLocalTimeZone(ZoneId.of("UTC"));
            List<String> records = new ArrayList<>();
            for (String record : Files.readString(Path.of(file)).strip().split("\n\n")) {
                records.add(recorder.update(file, record));
            }
            Files.writeString(Path.of(file), String.join("\n\n", records) + "\n");
        }
    }

    String update(String file, String record) {
        Matcher zone = ZONE.matcher(record);
        if (zone.find()) {
            flink.getConfig().setLocalTimeZone(ZoneId.of(zone.group(1)));
        }
        int start = record.indexOf("\nSELECT "), end = record.indexOf("\n----");
        if (start < 0 || end < 0 || record.contains("skipif flink") || READS_A_TABLE.matcher(record).find()) {
            return record;
        }
        String query = record.substring(start + 1, end);
        try {
            return record.substring(0, end) + "\n----\n" + String.join("\t", evaluate(query));
        } catch (Throwable failure) {
            System.err.println(file + ": not recorded: " + query + "\n  " + failure);
            return record;
        }
    }

    List<String> evaluate(String query) throws Exception {
        FlinkPlannerImpl planner = ((PlannerBase) flink.getPlanner()).createFlinkPlanner();
        RelNode plan = planner.rel(planner.validate(planner.parser().parse(query))).project();
        List<String> row = new ArrayList<>();
        for (RexNode expression : plan instanceof Values v ? v.getTuples().get(0) : ((Project) plan).getProjects()) {
            row.add(evaluate(expression));
        }
        return row;
    }

    @SuppressWarnings("unchecked")
    String evaluate(RexNode expression) throws Exception {
        ClassLoader loader = Record.class.getClassLoader();
        CodeGeneratorContext context = new ConstantCodeGeneratorContext(flink.getConfig(), loader);
        RowType empty = RowType.of();
        GeneratedExpression code =
                new ExprCodeGenerator(context, false).bindInput(empty, "in1", Option.empty())
                        .generateExpression(expression);
        String body = code.code() + "\nif (" + code.nullTerm() + ") return null;\nreturn " + code.resultTerm() + ";";
        RichMapFunction<RowData, Object> function = (RichMapFunction<RowData, Object>) FunctionCodeGenerator
                .generateFunction(context, "Expression", MapFunction.class, body, code.resultType(), empty, "in1",
                        Option.empty(), Option.empty(), "c", "ctx")
                .newInstance(loader);
        function.open(new WithConfigurationOpenContext(flink.getConfig().getConfiguration()));
        return spell(function.map(new GenericRowData(0)), code.resultType());
    }

    /** Spells a value as the .slt runner does under the letter T. */
    String spell(Object value, LogicalType type) {
        String text = spellPart(value, type);
        return text.isEmpty() ? "(empty)" : text.replaceAll("\\p{Cc}", "@");
    }

    List<String> spellElements(ArrayData array, LogicalType type) {
        List<String> elements = new ArrayList<>();
        for (int i = 0; i < array.size(); i++) {
            elements.add(spellPart(ArrayData.createElementGetter(type.copy(true)).getElementOrNull(array, i), type));
        }
        return elements;
    }

    /** Sorts the entries by their text, since Flink promises no order. */
    String spellMap(MapData map, MapType type) {
        List<String> entries = spellElements(map.keyArray(), type.getKeyType());
        Iterator<String> values = spellElements(map.valueArray(), type.getValueType()).iterator();
        entries.replaceAll(key -> key + "=" + values.next());
        Collections.sort(entries, Comparator.comparing(entry -> entry.substring(0, entry.indexOf('='))));
        return "{" + String.join(", ", entries) + "}";
    }

    String spellRow(RowData row, List<LogicalType> types) {
        StringJoiner fields = new StringJoiner(", ", "(", ")");
        for (int i = 0; i < types.size(); i++) {
            LogicalType type = types.get(i).copy(true);
            fields.add(spellPart(RowData.createFieldGetter(type, i).getFieldOrNull(row), type));
        }
        return fields.toString();
    }

    String spellPart(Object value, LogicalType type) {
        if (value == null) {
            return "NULL";
        }
        return switch (type.getTypeRoot()) {
            case ARRAY -> spellElements((ArrayData) value, type.getChildren().get(0)).toString();
            case MAP -> spellMap((MapData) value, (MapType) type);
            case ROW -> spellRow((RowData) value, type.getChildren());
            case DECIMAL -> ((DecimalData) value).toBigDecimal().toPlainString();
            case FLOAT, DOUBLE -> spellFloat((Number) value);
            case BINARY, VARBINARY -> "x'" + HexFormat.of().formatHex((byte[]) value) + "'";
            case DATE -> LocalDate.ofEpochDay((Integer) value).toString();
            case TIME_WITHOUT_TIME_ZONE -> clock("", type).format(LocalTime.ofNanoOfDay((Integer) value * 1000000L));
            case TIMESTAMP_WITHOUT_TIME_ZONE -> clock("uuuu-MM-dd ", type)
                    .format(((TimestampData) value).toLocalDateTime());
            case TIMESTAMP_WITH_LOCAL_TIME_ZONE -> clock("uuuu-MM-dd ", type)
                    .format(((TimestampData) value).toInstant().atZone(flink.getConfig().getLocalTimeZone()));
            default -> value.toString();
        };
    }

    static DateTimeFormatter clock(String date, LogicalType type) {
        int digits = LogicalTypeChecks.getPrecision(type);
        return DateTimeFormatter.ofPattern(date + "HH:mm:ss" + (digits > 0 ? "." + "S".repeat(digits) : ""));
    }

    static String spellFloat(Number value) {
        double size = Math.abs(value.doubleValue());
        if (!Double.isFinite(size) || size == 0) {
            return value.toString().replace(".0", "");
        }
        BigDecimal digits = new BigDecimal(value.toString()).stripTrailingZeros();
        if (size >= 1e-6 && size < 1e21) {
            return digits.toPlainString();
        }
        return String.format("%." + (digits.precision() - 1) + "e", digits);
    }
}
