package compare;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.apache.rocketmq.common.stats.Stats;
import org.apache.rocketmq.common.stats.StatsItem;
import org.apache.rocketmq.store.stats.BrokerStatsManager;

/** A manager, and the pulls to count in it, from the file that the property `course` names. */
final class Course {
    private static final String CLUSTER = "DefaultCluster";

    final BrokerStatsManager manager = new BrokerStatsManager(CLUSTER, true);
    final String[] topics;
    final int[] draws;
    private final String[] groups;
    private final int messages;
    private final int bytes;

    Course() throws IOException {
        List<String> lines = Files.readAllLines(Path.of(System.getProperty("course")));
        messages = Integer.parseInt(lines.get(0));
        bytes = Integer.parseInt(lines.get(1));
        topics = lines.get(2).split(" ");
        groups = lines.get(3).split(" ");
        draws = Arrays.stream(lines.get(4).split(" ")).mapToInt(Integer::parseInt).toArray();
    }

    /** The calls that DefaultPullMessageResultHandler makes for every pull that finds messages. */
    void pull(int key) {
        manager.incGroupGetNums(groups[key], topics[key], messages);
        manager.incGroupGetSize(groups[key], topics[key], bytes);
        manager.incBrokerGetNums(topics[key], messages);
    }

    /** A key's NUMS and SIZE series. */
    List<StatsItem> series(int key) {
        String name = manager.buildStatsKey(topics[key], groups[key]);
        return List.of(
            manager.getStatsItem(Stats.GROUP_GET_NUMS, name),
            manager.getStatsItem(Stats.GROUP_GET_SIZE, name));
    }

    /** Fails unless the manager holds exactly so many pulls of each key. */
    void check(long[] pulls) {
        for (int key = 0; key < pulls.length; key++) {
            List<StatsItem> series = series(key);
            expect(series.get(0).getTimes().sum(), pulls[key]);
            expect(series.get(0).getValue().sum(), pulls[key] * messages);
            expect(series.get(1).getValue().sum(), pulls[key] * bytes);
        }
        expect(manager.getBrokerGetNumsWithoutSystemTopic(), Arrays.stream(pulls).sum() * messages);
    }

    private static void expect(long counted, long sent) {
        if (counted != sent) {
            throw new IllegalStateException("RocketMQ counted " + counted + " of " + sent);
        }
    }
}
