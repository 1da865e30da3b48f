import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.lang.reflect.Proxy;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.functions.util.ListCollector;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.src.FileSourceSplit;
import org.apache.flink.core.fs.local.LocalDataOutputStream;
import org.apache.flink.formats.avro.AvroFileFormatFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DeserializationFormatFactory;
import org.apache.flink.table.factories.FactoryUtil;
import org.apache.flink.table.factories.SerializationFormatFactory;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.utils.LogicalTypeParser;
import org.apache.flink.table.types.utils.TypeConversions;

/**
 * Runs a JSON list of jobs through the factories of Flink's formats, with no cluster. A job turns rows into a format's
 * bytes, or those into rows. Rows are Debezium's JSON. Messages are one to a line, in hexadecimal unless they are JSON.
 */
public class Transcode {
    public static class Job {
        public String columns, format, from, to;
        /** Their keys do not start with the format's name. */
        public Map<String, String> options;
        public boolean writes, isFile;
    }

    static final ClassLoader LOADER = Transcode.class.getClassLoader();

    public static void main(String[] arguments) throws Exception {
        for (Job job : new ObjectMapper().readValue(new File(arguments[0]), Job[].class)) {
            String row = "ROW<" + job.columns + "> NOT NULL";
            DataType type = TypeConversions.fromLogicalToDataType(LogicalTypeParser.parse(row, LOADER));
            try {
                if (job.writes) {
                    write(job, type);
                } else {
                    print(job.isFile ? readFile(job, type) : read(job.format, job.options, job.from, type), type, job.to);
                }
            } catch (Exception e) {
                throw new Exception(job.from, e);
            }
        }
    }

    /** All that a format asks of its contexts is a class loader, or the information of a type. */
    static <T> T context(Class<T> of) {
        return of.cast(Proxy.newProxyInstance(LOADER, new Class<?>[] {of}, (proxy, method, arguments) ->
                method.getName().equals("createTypeInformation")
                        ? InternalTypeInfo.of(arguments[0] instanceof DataType type
                                ? type.getLogicalType()
                                : (LogicalType) arguments[0])
                        : null));
    }

    static SerializationSchema<RowData> encoder(String format, Map<String, String> options, DataType type)
            throws Exception {
        var encoder = FactoryUtil.discoverFactory(LOADER, SerializationFormatFactory.class, format)
                .createEncodingFormat(null, Configuration.fromMap(options))
                .createRuntimeEncoder(context(DynamicTableSink.Context.class), type);
        encoder.open(context(SerializationSchema.InitializationContext.class));
        return encoder;
    }

    static List<RowData> read(String format, Map<String, String> options, String path, DataType type) throws Exception {
        var decoder = FactoryUtil.discoverFactory(LOADER, DeserializationFormatFactory.class, format)
                .createDecodingFormat(null, Configuration.fromMap(options))
                .createRuntimeDecoder(context(DynamicTableSource.Context.class), type);
        decoder.open(context(DeserializationSchema.InitializationContext.class));
        List<RowData> rows = new ArrayList<>();
        for (String line : Files.readAllLines(Path.of(path))) {
            byte[] message = format.endsWith("json") ? line.getBytes(UTF_8) : HexFormat.of().parseHex(line);
            decoder.deserialize(message, new ListCollector<>(rows));
        }
        return rows;
    }

    static List<RowData> readFile(Job job, DataType type) throws Exception {
        File file = new File(job.from);
        var split = new FileSourceSplit("0", new org.apache.flink.core.fs.Path(file.toURI()), 0, file.length(), 0, 0);
        List<RowData> rows = new ArrayList<>();
        try (var reader = new AvroFileFormatFactory().createDecodingFormat(null, Configuration.fromMap(job.options))
                .createRuntimeDecoder(context(DynamicTableSource.Context.class), type)
                .createReader(new Configuration(), split)) {
            for (var batch = reader.readBatch(); batch != null; batch = reader.readBatch()) {
                for (var next = batch.next(); next != null; next = batch.next()) {
                    rows.add(next.getRecord());
                }
                batch.releaseBatch();
            }
        }
        return rows;
    }

    static void write(Job job, DataType type) throws Exception {
        List<RowData> rows = read("debezium-json", Map.of(), job.from, type);
        if (job.isFile) {
            try (var output = new LocalDataOutputStream(new File(job.to))) {
                var writer = new AvroFileFormatFactory().createEncodingFormat(null, Configuration.fromMap(job.options))
                        .createRuntimeEncoder(context(DynamicTableSink.Context.class), type).create(output);
                for (RowData row : rows) {
                    writer.addElement(row);
                }
                writer.finish();
            }
            return;
        }
        var encoder = encoder(job.format, job.options, type);
        List<String> lines = new ArrayList<>();
        for (RowData row : rows) {
            byte[] message = encoder.serialize(row);
            lines.add(job.format.endsWith("json") ? new String(message, UTF_8) : HexFormat.of().formatHex(message));
        }
        Files.write(Path.of(job.to), lines);
    }

    static void print(List<RowData> rows, DataType type, String path) throws Exception {
        var json = encoder("json", Map.of(), type);
        List<String> lines = new ArrayList<>();
        String before = null;
        for (RowData row : rows) {
            String image = new String(json.serialize(row), UTF_8);
            switch (row.getRowKind()) {
                case INSERT -> lines.add("{\"op\":\"c\",\"after\":" + image + "}");
                case DELETE -> lines.add("{\"op\":\"d\",\"before\":" + image + "}");
                case UPDATE_BEFORE -> before = image;
                case UPDATE_AFTER -> lines.add("{\"op\":\"u\",\"before\":" + before + ",\"after\":" + image + "}");
            }
        }
        Files.write(Path.of(path), lines);
    }
}
