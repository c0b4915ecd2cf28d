import java.nio.charset.StandardCharsets;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.remoting.RPCHook;
import org.apache.rocketmq.remoting.netty.NettyClientConfig;
import org.apache.rocketmq.remoting.netty.NettyRemotingClient;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;

/** Sets a cluster up, and reads what a broker holds. None of it counts as a get. */
final class Administrator {
    static final int TIMEOUT_MS = 30_000;
    private static final int QUEUES = 4;
    private static final int READ_AND_WRITE = 6;
    private static final int SET_MESSAGE_REQUEST_MODE = 401;

    private final DefaultMQAdminExt admin;
    private final RPCHook signer;

    Administrator(String nameServer, RPCHook signer) throws Exception {
        this.signer = signer;
        admin = new DefaultMQAdminExt(signer, TIMEOUT_MS);
        admin.setNamesrvAddr(nameServer);
        admin.start();
    }

    /** Counts the masters and slaves that the name server lists. */
    long nodes() throws Exception {
        return admin.examineBrokerClusterInfo().getBrokerAddrTable().values().stream()
            .mapToLong(broker -> broker.getBrokerAddrs().size()).sum();
    }

    /** Creates or changes a topic, and counts its read queues once the name server knows it. */
    long create(String broker, String topic, int writeQueues) throws Exception {
        admin.createAndUpdateTopicConfig(broker,
            new TopicConfig(topic, QUEUES, writeQueues, READ_AND_WRITE));
        while (!admin.fetchAllTopicList().getTopicList().contains(topic)) {
            Thread.sleep(50);
        }
        return admin.examineTopicRouteInfo(topic).getQueueDatas().get(0).getReadQueueNums();
    }

    /** Adds up every entry of a topic's queues, as request 321 lists them. */
    Tally stored(String broker, String topic) throws Exception {
        var total = Tally.NONE;
        int queues = admin.examineTopicRouteInfo(topic).getQueueDatas().get(0).getReadQueueNums();
        for (int queue = 0; queue < queues; queue++) {
            long index = 0;
            var page = admin.queryConsumeQueue(broker, topic, queue, index, 1_000, null);
            // 4.4 answers for an empty queue with a page that has no list.
            while (page != null && page.getQueueData() != null) {
                for (var entry : page.getQueueData()) {
                    total = total.plus(new Tally(1, entry.getPhysicSize(), 0));
                    index++;
                }
                page = index == page.getMaxQueueIndex() ? null
                    : admin.queryConsumeQueue(broker, topic, queue, index, 1_000, null);
            }
        }
        return total;
    }

    /** Counts the messages that a node has delivered since it started. */
    long served(String node) throws Exception {
        var table = admin.fetchBrokerRuntimeStats(node).getTable();
        return Long.parseLong(table.get("msgGetTotalTodayNow"));
    }

    /** The sum of a key's minute window. */
    long window(String broker, String stat, String key) throws Exception {
        return admin.viewBrokerStatsData(broker, stat, key).getStatsMinute().getSum();
    }

    /** Moves an offline group to a time, or to the end for -1, and counts the queues. */
    long reset(String topic, String group, long timestamp) throws Exception {
        return admin.resetOffsetByTimestampOld(group, topic, timestamp, true).size();
    }

    /** Makes a group's push consumers use POP. The client of 4.9 has no method for this. */
    long popMode(String broker, String topic, String group) throws Exception {
        var client = new NettyRemotingClient(new NettyClientConfig());
        client.registerRPCHook(signer);
        client.start();
        var request = RemotingCommand.createRequestCommand(SET_MESSAGE_REQUEST_MODE, null);
        request.setBody("{\"topic\":\"%s\",\"consumerGroup\":\"%s\",\"mode\":\"POP\"}"
            .formatted(topic, group).getBytes(StandardCharsets.UTF_8));
        int code = client.invokeSync(broker, request, TIMEOUT_MS).getCode();
        client.shutdown();
        return code;
    }

    /** Asks for a clean-up that finds nothing to do, and that a broker logs as a warning. */
    long causeWarning(String broker) throws Exception {
        return admin.cleanUnusedTopicByAddr(broker) ? 1 : 0;
    }
}
