package compare;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.apache.rocketmq.common.stats.StatsItem;

/** Writes the heap bytes of one series with full windows to the file that is named. */
public final class Heap {
    /** More than the longest window keeps. */
    private static final int SAMPLES = 30;

    private Heap() {
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        Course course = new Course();
        try {
            Files.writeString(Path.of(args[0]), Double.toString(bytesPerSeries(course)));
        } finally {
            course.manager.shutdown();
        }
    }

    private static double bytesPerSeries(Course course) throws InterruptedException {
        int keys = course.topics.length;
        long before = liveBytes();
        Runnable pullAll = () -> IntStream.range(0, keys).forEach(course::pull);
        Thread other = new Thread(pullAll);
        other.start();
        pullAll.run();
        other.join();
        for (int key = 0; key < keys; key++) {
            course.series(key).forEach(Heap::fillWindows);
        }
        long after = liveBytes();

        long[] pulls = new long[keys];
        Arrays.fill(pulls, 2);
        course.check(pulls);
        return (after - before) / (2.0 * keys);
    }

    /** What the manager's timers do in a day. */
    private static void fillWindows(StatsItem series) {
        for (int sample = 0; sample < SAMPLES; sample++) {
            series.samplingInSeconds();
            series.samplingInMinutes();
            series.samplingInHour();
        }
    }

    private static long liveBytes() {
        System.gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    }
}
