import java.io.IOException;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SortedSet;
import java.util.TreeSet;
import org.apache.rocketmq.common.MQVersion;
import org.apache.rocketmq.common.stats.MomentStatsItem;
import org.apache.rocketmq.common.stats.MomentStatsItemSet;
import org.apache.rocketmq.common.stats.StatsItem;
import org.apache.rocketmq.store.stats.BrokerStatsManager;

/** Replays a script through BrokerStatsManager, and writes its sorted rows: SCRIPT OUTPUT. */
public final class StatsParity {
    private static final boolean IS_4 =
        MQVersion.getVersionDesc(MQVersion.CURRENT_VERSION).startsWith("V4");

    private final BrokerStatsManager stats;

    private StatsParity(boolean queueStats) {
        stats = new BrokerStatsManager("DefaultCluster", queueStats);
    }

    public static void main(String[] args) {
        // The manager's threads would keep the process alive, even after an exception.
        try {
            Files.write(Path.of(args[1]), replay(Files.readAllLines(Path.of(args[0]))));
        } catch (IOException | ReflectiveOperationException | RuntimeException | Error failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    private static SortedSet<String> replay(List<String> script)
            throws ReflectiveOperationException {
        Map<String, StatsParity> brokers = new LinkedHashMap<>();
        StatsParity current = null;
        for (String line : script) {
            String[] words = line.split(" ");
            if (words[0].equals("broker")) {
                current = new StatsParity(Boolean.parseBoolean(words[2]));
                brokers.put(words[1], current);
            } else if (!line.isEmpty() && !line.startsWith("#")) {
                current.call(words);
            }
        }
        SortedSet<String> rows = new TreeSet<>();
        for (Map.Entry<String, StatsParity> broker : brokers.entrySet()) {
            broker.getValue().rows().forEach(row -> rows.add(broker.getKey() + " " + row));
        }
        return rows;
    }

    /** Makes the calls that a broker makes for one event. */
    private void call(String[] w) throws ReflectiveOperationException {
        switch (w[0]) {
            case "put" -> {
                stats.incTopicPutNums(w[1], number(w[2]), 1);
                stats.incTopicPutSize(w[1], number(w[3]));
                addToBroker("incBrokerPutNums", w[1], number(w[2]));
            }
            case "get" -> {
                stats.incGroupGetNums(w[2], w[1], number(w[3]));
                stats.incGroupGetSize(w[2], w[1], number(w[4]));
                addToBroker("incBrokerGetNums", w[1], number(w[3]));
            }
            case "queue-put" -> {
                stats.incQueuePutNums(w[1], number(w[2]), number(w[3]), 1);
                stats.incQueuePutSize(w[1], number(w[2]), number(w[4]));
            }
            case "queue-get" -> {
                stats.incQueueGetNums(w[3], w[1], number(w[2]), number(w[4]));
                stats.incQueueGetSize(w[3], w[1], number(w[2]), number(w[5]));
            }
            case "put-latency" -> since5("incTopicPutLatency", w[1], number(w[2]), number(w[3]));
            case "get-latency" -> stats.incGroupGetLatency(w[3], w[1], number(w[2]), number(w[4]));
            case "bytes-behind" ->
                stats.recordDiskFallBehindSize(w[3], w[1], number(w[2]), Long.parseLong(w[4]));
            case "millis-behind" ->
                stats.recordDiskFallBehindTime(w[3], w[1], number(w[2]), Long.parseLong(w[4]));
            case "send-back" -> stats.incSendBackNums(w[2], w[1]);
            case "dead-letter" -> since5(
                "incDLQStatValue", "SNDBCK2DLQ_TIMES", null, w[2], w[1], "SEND_BACK_TO_DLQ", 1);
            case "ack" -> {
                since5("incBrokerAckNums", number(w[3]));
                since5("incGroupAckNums", w[2], w[1], number(w[3]));
            }
            case "checkpoint" -> {
                since5("incBrokerCkNums", number(w[3]));
                since5("incGroupCkNums", w[2], w[1], number(w[3]));
            }
            case "channel" -> since5("incChannel" + w[1] + "Num");
            case "register" -> since5("inc" + w[1] + "RegisterTime", number(w[2]));
            case "commercial" ->
                stats.incCommercialValue(w[1], w[2], w[4], w[3], w[5], number(w[6]));
            case "delete-topic" -> stats.onTopicDeleted(w[1]);
            case "delete-group" -> stats.onGroupDeleted(w[1]);
            default -> throw new IllegalArgumentException("unknown call " + Arrays.toString(w));
        }
    }

    private void addToBroker(String method, String topic, int messages)
            throws ReflectiveOperationException {
        if (IS_4) {
            invoke(method, messages);
        } else {
            invoke(method, topic, messages);
        }
    }

    private void since5(String method, Object... args) throws ReflectiveOperationException {
        if (!IS_4) {
            invoke(method, args);
        }
    }

    /** This file compiles against both releases, so it finds by name what only one has. */
    private void invoke(String name, Object... args) throws ReflectiveOperationException {
        for (Method method : BrokerStatsManager.class.getMethods()) {
            if (method.getName().equals(name) && method.getParameterCount() == args.length) {
                method.invoke(stats, args);
                return;
            }
        }
        throw new NoSuchMethodException(name);
    }

    private List<String> rows() throws ReflectiveOperationException {
        List<String> rows = new ArrayList<>();
        for (Object set : valuesOf(stats, "statsTable")) {
            for (Object value : valuesOf(set, "statsItemTable")) {
                StatsItem item = (StatsItem) value;
                rows.add(item.getStatsName() + " " + item.getStatsKey() + " " + item.getValue()
                    + " " + item.getTimes());
            }
        }
        for (MomentStatsItemSet set : List.of(
                stats.getMomentStatsItemSetFallSize(), stats.getMomentStatsItemSetFallTime())) {
            for (MomentStatsItem item : set.getStatsItemTable().values()) {
                rows.add(item.getStatsName() + " " + item.getStatsKey() + " " + item.getValue());
            }
        }
        return rows;
    }

    /** The manager has no public way to list its counters. */
    private static Collection<?> valuesOf(Object owner, String mapField)
            throws ReflectiveOperationException {
        Field field = owner.getClass().getDeclaredField(mapField);
        field.setAccessible(true);
        return ((Map<?, ?>) field.get(owner)).values();
    }

    private static int number(String word) {
        return Integer.parseInt(word);
    }
}
