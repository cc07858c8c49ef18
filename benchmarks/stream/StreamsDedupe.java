// Kafka Streams dropping repeats of an exact id, exactly once, with its state in RocksDB.
// Arguments: BOOTSTRAP INPUT OUTPUT

import java.util.Map;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

public class StreamsDedupe {
    static class FirstOnly extends ContextualFixedKeyProcessor<byte[], byte[], byte[]> {
        private static final byte[] SEEN = {1};

        @Override
        public void process(FixedKeyRecord<byte[], byte[]> record) {
            KeyValueStore<byte[], byte[]> seen = context().getStateStore("seen");
            if (seen.putIfAbsent(record.key(), SEEN) == null) {
                context().forward(record);
            }
        }
    }

    public static void main(String[] arguments) {
        var bytes = Serdes.ByteArray();
        var builder = new StreamsBuilder();
        builder.addStateStore(Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore("seen"), bytes, bytes));
        builder.stream(arguments[1], Consumed.with(bytes, bytes))
            .processValues(FirstOnly::new, "seen")
            .to(arguments[2], Produced.with(bytes, bytes));
        var settings = Map.of(
            "bootstrap.servers", arguments[0],
            "application.id", arguments[2],
            "processing.guarantee", "exactly_once_v2",
            "commit.interval.ms", "1000",
            "state.dir", "streams-state");
        new KafkaStreams(builder.build(), new StreamsConfig(settings)).start();
    }
}
