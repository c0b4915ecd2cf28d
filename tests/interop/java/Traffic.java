import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.remoting.RPCHook;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;

/**
 * A real producer and consumer: {@code Traffic NAMESRV [ACCESS_KEY SECRET_KEY]}.
 *
 * <p>It reads commands from standard input, and answers each with {@code done COUNT}:
 * {@code brokers}, {@code create BROKER TOPIC}, {@code send TOPIC REQUESTS MESSAGES_EACH} and
 * {@code consume TOPIC GROUP}. Any failure ends it.
 */
public final class Traffic {
    private Traffic() { }

    public static void main(String[] arguments) {
        try {
            serve(arguments[0], arguments.length == 1 ? null
                : new AclClientRPCHook(new SessionCredentials(arguments[1], arguments[2])));
            System.exit(0);
        } catch (Exception failure) {
            // The client's threads would keep the process alive.
            failure.printStackTrace();
            System.exit(1);
        }
    }

    private static void serve(String nameServer, RPCHook signer) throws Exception {
        var producer = new DefaultMQProducer("producers", signer);
        producer.setNamesrvAddr(nameServer);
        producer.setSendMsgTimeout(30_000);
        // A retry could store a message twice and acknowledge it once.
        producer.setRetryTimesWhenSendFailed(0);
        producer.start();
        var admin = new DefaultMQAdminExt(signer, 30_000);
        admin.setNamesrvAddr(nameServer);
        admin.start();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            long count = switch (words[0]) {
                case "brokers" -> admin.examineBrokerClusterInfo().getBrokerAddrTable().size();
                case "create" -> create(admin, words[1], words[2]);
                case "send" -> send(producer, words[1], Integer.parseInt(words[2]),
                    Integer.parseInt(words[3]));
                case "consume" -> consume(nameServer, signer, words[1], words[2]);
                default -> throw new IllegalArgumentException(line);
            };
            System.out.println("done " + count);
        }
    }

    /** Creates a topic and counts its queues, once the name server knows it. */
    private static long create(DefaultMQAdminExt admin, String broker, String topic)
            throws Exception {
        admin.createAndUpdateTopicConfig(broker, new TopicConfig(topic, 4, 4, 6));
        while (!admin.fetchAllTopicList().getTopicList().contains(topic)) {
            Thread.sleep(50);
        }
        return admin.examineTopicStats(topic).getOffsetTable().size();
    }

    /** Counts the messages that the broker acknowledged: each has an id in its answer. */
    private static long send(DefaultMQProducer producer, String topic, int requests, int each)
            throws Exception {
        long acknowledged = 0;
        for (int request = 0; request < requests; request++) {
            List<Message> batch = new ArrayList<>();
            while (batch.size() < each) {
                batch.add(new Message(topic, new byte[100]));
            }
            SendResult result = each == 1 ? producer.send(batch.get(0)) : producer.send(batch);
            if (result.getSendStatus() != SendStatus.SEND_OK) {
                throw new IllegalStateException(result.toString());
            }
            acknowledged += result.getOffsetMsgId().split(",").length;
        }
        return acknowledged;
    }

    /** Reads each queue from the group's offset to its end, and commits. */
    @SuppressWarnings("deprecation") // The newer consumers cannot say that they have caught up.
    private static long consume(String nameServer, RPCHook signer, String topic, String group)
            throws Exception {
        var consumer = new DefaultMQPullConsumer(group, signer);
        consumer.setNamesrvAddr(nameServer);
        consumer.start();
        long delivered = 0;
        for (MessageQueue queue : consumer.fetchSubscribeMessageQueues(topic)) {
            long offset = Math.max(0, consumer.fetchConsumeOffset(queue, true));
            while (offset < consumer.maxOffset(queue)) {
                PullResult result = consumer.pull(queue, "*", offset, 32);
                delivered += result.getMsgFoundList().size();
                offset = result.getNextBeginOffset();
            }
            consumer.getDefaultMQPullConsumerImpl().getOffsetStore()
                .updateConsumeOffsetToBroker(queue, offset, false);
        }
        consumer.shutdown();
        return delivered;
    }
}
