import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.List;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.message.*;
import org.apache.kafka.common.requests.*;
import org.apache.kafka.common.utils.Utils;

/**
 * Makes PREFIXconnect, PREFIXshare and PREFIXstreams on a cluster of one broker, by the requests
 * that their clients would send. The last commits offset 3 of TOPIC:0. Arguments: BROKER PREFIX TOPIC.
 */
public class OtherGroups {
    static Socket broker;

    static AbstractResponse ask(AbstractRequest.Builder<?> builder, int version) throws Exception {
        var request = builder.build((short) version);
        var header = new RequestHeader(request.apiKey(), request.version(), "other", 1);
        byte[] bytes = Utils.toArray(request.serializeWithHeader(header));
        var out = new DataOutputStream(broker.getOutputStream());
        out.writeInt(bytes.length);
        out.write(bytes);
        var in = new DataInputStream(broker.getInputStream());
        var response = AbstractResponse.parseResponse(ByteBuffer.wrap(in.readNBytes(in.readInt())), header);
        if (response.errorCounts().keySet().stream().anyMatch(error -> error.code() != 0)) {
            throw new IllegalStateException(response.toString());
        }
        return response;
    }

    public static void main(String[] args) throws Exception {
        broker = new Socket(Utils.getHost(args[0]), Utils.getPort(args[0]));
        String prefix = args[1], topic = args[2], member = Uuid.randomUuid().toString();

        var join = new JoinGroupRequestData().setGroupId(prefix + "connect").setProtocolType("connect")
                .setSessionTimeoutMs(600_000).setRebalanceTimeoutMs(600_000);
        join.protocols().add(new JoinGroupRequestData.JoinGroupRequestProtocol().setName("sessioned")
                .setMetadata(new byte[] {0, 2, 127, -1, -1, -1}));
        ask(new JoinGroupRequest.Builder(join), 3);

        ask(new ShareGroupHeartbeatRequest.Builder(new ShareGroupHeartbeatRequestData().setGroupId(prefix + "share")
                .setMemberId(member).setSubscribedTopicNames(List.of(topic))), 1);

        var topology = new StreamsGroupHeartbeatRequestData.Topology().setSubtopologies(List.of(
                new StreamsGroupHeartbeatRequestData.Subtopology().setSubtopologyId("0").setSourceTopics(List.of(topic))));
        var joined = (StreamsGroupHeartbeatResponse) ask(new StreamsGroupHeartbeatRequest.Builder(
                new StreamsGroupHeartbeatRequestData().setGroupId(prefix + "streams").setMemberId(member)
                        .setProcessId(member).setRebalanceTimeoutMs(600_000).setTopology(topology)
                        .setActiveTasks(List.of()).setStandbyTasks(List.of()).setWarmupTasks(List.of())), 0);
        var offset = new OffsetCommitRequestData.OffsetCommitRequestPartition().setCommittedOffset(3);
        ask(OffsetCommitRequest.Builder.forTopicNames(new OffsetCommitRequestData().setGroupId(prefix + "streams")
                .setMemberId(member).setGenerationIdOrMemberEpoch(joined.data().memberEpoch())
                .setTopics(List.of(new OffsetCommitRequestData.OffsetCommitRequestTopic().setName(topic)
                        .setPartitions(List.of(offset))))), 9);
    }
}
