import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.FutureTask;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.remoting.RPCHook;
import org.apache.rocketmq.remoting.exception.RemotingException;

/** Sends to a topic's queues in turn. It keeps to the route that it had at its first send. */
final class Producer {
    private static final int STEADY_PAUSE_MS = 50;

    private final DefaultMQProducer producer;
    private final Map<String, List<MessageQueue>> routes = new ConcurrentHashMap<>();
    private final Random random = new Random(1);
    private int sent;
    private FutureTask<String> steady;
    private volatile boolean isSteady;

    Producer(String nameServer, RPCHook signer) throws Exception {
        producer = new DefaultMQProducer("producers", signer);
        producer.setNamesrvAddr(nameServer);
        producer.setSendMsgTimeout(Administrator.TIMEOUT_MS);
        // A retry could store a message twice and acknowledge it once.
        producer.setRetryTimesWhenSendFailed(0);
        producer.start();
    }

    /** Counts the messages that the broker acknowledged: each has an id in its answer. */
    synchronized long send(String topic, int requests, int each, int bytes, String tag)
            throws MQBrokerException, MQClientException, RemotingException, InterruptedException {
        if (!routes.containsKey(topic)) {
            routes.put(topic, producer.fetchPublishMessageQueues(topic));
        }
        List<MessageQueue> queues = routes.get(topic);
        long acknowledged = 0;
        for (int request = 0; request < requests; request++) {
            List<Message> batch = new ArrayList<>();
            while (batch.size() < each) {
                // The client compresses a large body, which would make all messages small.
                byte[] body = new byte[bytes];
                random.nextBytes(body);
                batch.add(new Message(topic, tag, body));
            }
            MessageQueue queue = queues.get(sent++ % queues.size());
            SendResult result =
                each == 1 ? producer.send(batch.get(0), queue) : producer.send(batch, queue);
            if (result.getSendStatus() != SendStatus.SEND_OK) {
                throw new IllegalStateException(result.toString());
            }
            acknowledged += result.getOffsetMsgId().split(",").length;
        }
        return acknowledged;
    }

    /** Sends about 20 messages a second. Every seventh is large, and every third is a gift. */
    long startSteady(String topic) {
        isSteady = true;
        steady = new FutureTask<>(() -> {
            long acknowledged = 0;
            long failed = 0;
            for (int turn = 0; isSteady; turn++) {
                try {
                    acknowledged += send(topic, 1, 1, turn % 7 == 0 ? 8_000 : 100,
                        turn % 3 == 0 ? "gift" : "plain");
                } catch (MQBrokerException | MQClientException | RemotingException restarting) {
                    failed++;
                }
                Thread.sleep(STEADY_PAUSE_MS);
            }
            return acknowledged + " " + failed;
        });
        new Thread(steady).start();
        return 0;
    }

    /** Counts the steady sends that were acknowledged, and those that failed. */
    String stopSteady() throws Exception {
        isSteady = false;
        return steady.get();
    }
}
