package compare;

import java.io.IOException;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.infra.ThreadParams;

/** What BrokerStatsManager costs one pull. */
@State(Scope.Benchmark)
public class Pull {
    private Course course;

    /** One thread's place in the draws. */
    @State(Scope.Thread)
    public static class Place {
        private int next;

        @Setup
        public void spread(Pull pull, ThreadParams thread) {
            next = pull.course.draws.length / thread.getThreadCount() * thread.getThreadIndex();
        }
    }

    @Setup
    public void check() throws IOException {
        course = new Course();
        long[] pulls = new long[course.topics.length];
        for (int key : course.draws) {
            course.pull(key);
            pulls[key]++;
        }
        course.check(pulls);
    }

    @Benchmark
    public void pull(Place place) {
        course.pull(course.draws[place.next]);
        if (++place.next == course.draws.length) {
            place.next = 0;
        }
    }

    @TearDown
    public void stop() {
        course.manager.shutdown();
    }
}
