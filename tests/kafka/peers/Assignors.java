import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Subscription;
import org.apache.kafka.clients.consumer.internals.AbstractPartitionAssignor;
import org.apache.kafka.common.PartitionInfo;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.coordinator.group.api.assignor.SubscribedTopicDescriber;
import org.apache.kafka.coordinator.group.api.assignor.SubscriptionType;
import org.apache.kafka.coordinator.group.assignor.UniformAssignor;
import org.apache.kafka.coordinator.group.modern.Assignment;
import org.apache.kafka.coordinator.group.modern.GroupSpecImpl;
import org.apache.kafka.coordinator.group.modern.MemberSubscriptionAndAssignmentImpl;

/** Runs Kafka's own assignors on groups given as JSON, one request and one answer a line. */
@SuppressWarnings({"removal", "unchecked"})
public class Assignors {
    public static void main(String[] args) throws Exception {
        var json = new ObjectMapper();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            System.out.println(json.writeValueAsString(new Assignors(json.readTree(line)).answer()));
        }
    }

    final JsonNode request;
    final String assignor;
    final List<String> topics = new ArrayList<>();
    /** Every partition, in the one run that owners are given in. */
    final List<TopicPartition> partitions = new ArrayList<>();
    final Map<String, Integer> starts = new HashMap<>();
    final Map<String, List<PartitionInfo>> metadata = new HashMap<>();
    final List<Long> nanos = new ArrayList<>();

    Assignors(JsonNode request) {
        this.request = request;
        assignor = request.get("assignor").asText();
        for (JsonNode topic : request.get("topics")) {
            String name = topic.get("name").asText();
            topics.add(name);
            starts.put(name, partitions.size());
            metadata.put(name, new ArrayList<>());
            for (int index = 0; index < topic.get("partitions").asInt(); index++) {
                partitions.add(new TopicPartition(name, index));
                metadata.get(name).add(new PartitionInfo(name, index, Node.noNode(), new Node[0], new Node[0]));
            }
        }
    }

    Map<String, Object> answer() {
        var current = new Integer[partitions.size()];
        for (int index = 0; index < current.length; index++) {
            JsonNode owner = request.get("current").get(index);
            current[index] = owner.isNull() ? null : owner.asInt();
        }
        Integer[] first = assignor.equals("uniform") ? onBroker(current) : onClient(current);
        var times = List.copyOf(nanos);
        Integer[] last = first;
        // What one round revokes, the next hands over.
        for (int round = 0; assignor.equals("cooperative-sticky") && round < 10; round++) {
            Integer[] next = request.get("millis").asLong() > 0 ? last : onClient(last);
            if (Arrays.equals(next, last)) break;
            last = next;
        }
        return Map.of("first_round", first, "owners", last, "nanos", times);
    }

    /** Repeats the call for the time asked for, and notes the CPU time of each. */
    <T> T timed(Supplier<T> call) {
        var threads = ManagementFactory.getThreadMXBean();
        long end = System.nanoTime() + request.get("millis").asLong() * 1_000_000;
        while (true) {
            long start = threads.getCurrentThreadCpuTime();
            T result = call.get();
            nanos.add(threads.getCurrentThreadCpuTime() - start);
            if (System.nanoTime() >= end) return result;
        }
    }

    List<TopicPartition>[] byMember(Integer[] owners) {
        List<TopicPartition>[] held = new List[request.get("members").size()];
        Arrays.setAll(held, member -> new ArrayList<>());
        for (int index = 0; index < owners.length; index++) {
            if (owners[index] != null) held[owners[index]].add(partitions.get(index));
        }
        return held;
    }

    void give(Integer[] owners, String topic, int partition, int member) {
        int index = starts.get(topic) + partition;
        if (owners[index] != null) throw new IllegalStateException(partitions.get(index) + " has two owners");
        owners[index] = member;
    }

    AbstractPartitionAssignor clientAssignor() {
        return switch (assignor) {
            case "range" -> new RangeAssignor();
            case "roundrobin" -> new RoundRobinAssignor();
            case "sticky" -> new StickyAssignor();
            default -> new CooperativeStickyAssignor();
        };
    }

    Integer[] onClient(Integer[] current) {
        var held = byMember(current);
        var subscriptions = new HashMap<String, Subscription>();
        var read = new HashMap<String, List<PartitionInfo>>();
        for (int index = 0; index < held.length; index++) {
            JsonNode member = request.get("members").get(index);
            var names = new ArrayList<String>();
            member.get("topics").forEach(topic -> names.add(topics.get(topic.asInt())));
            names.forEach(name -> read.put(name, metadata.get(name)));
            ByteBuffer history = null;
            if (assignor.equals("sticky")) {
                // Plain sticky reads what a member held from its user data alone.
                var own = new StickyAssignor();
                own.onAssignment(new ConsumerPartitionAssignor.Assignment(held[index]),
                    new ConsumerGroupMetadata("group", 1, "member", Optional.empty()));
                history = own.subscriptionUserData(Set.copyOf(names));
            }
            var owned = assignor.equals("cooperative-sticky") ? held[index] : List.<TopicPartition>of();
            var subscription = new Subscription(names, history, owned, 1, Optional.empty());
            subscription.setGroupInstanceId(Optional.ofNullable(member.get("instance").textValue()));
            subscriptions.put(member.get("id").asText(), subscription);
        }
        var result = timed(() -> {
            for (var subscription : subscriptions.values()) {
                if (subscription.userData() != null) subscription.userData().rewind();
            }
            return clientAssignor().assignPartitions(read, subscriptions);
        });
        var owners = new Integer[current.length];
        for (int index = 0; index < held.length; index++) {
            for (var partition : result.get(request.get("members").get(index).get("id").asText())) {
                give(owners, partition.topic(), partition.partition(), index);
            }
        }
        return owners;
    }

    Integer[] onBroker(Integer[] current) {
        var random = new Random(0);
        var ids = new HashMap<String, Uuid>();
        var names = new HashMap<Uuid, String>();
        for (String topic : topics) {
            ids.put(topic, new Uuid(random.nextLong(), random.nextLong()));
            names.put(ids.get(topic), topic);
        }
        var held = byMember(current);
        var members = new HashMap<String, MemberSubscriptionAndAssignmentImpl>();
        var inverted = new HashMap<Uuid, Map<Integer, String>>();
        var distinct = new HashSet<Set<Uuid>>();
        for (int index = 0; index < held.length; index++) {
            JsonNode member = request.get("members").get(index);
            String id = member.get("id").asText();
            var subscribed = new HashSet<Uuid>();
            member.get("topics").forEach(topic -> subscribed.add(ids.get(topics.get(topic.asInt()))));
            distinct.add(subscribed);
            var assigned = new HashMap<Uuid, Set<Integer>>();
            for (var partition : held[index]) {
                Uuid topic = ids.get(partition.topic());
                assigned.computeIfAbsent(topic, t -> new HashSet<>()).add(partition.partition());
                inverted.computeIfAbsent(topic, t -> new HashMap<>()).put(partition.partition(), id);
            }
            members.put(id, new MemberSubscriptionAndAssignmentImpl(Optional.empty(),
                Optional.ofNullable(member.get("instance").textValue()), subscribed, new Assignment(assigned)));
        }
        var type = distinct.size() == 1 ? SubscriptionType.HOMOGENEOUS : SubscriptionType.HETEROGENEOUS;
        var spec = new GroupSpecImpl(members, type, inverted);
        var describer = new SubscribedTopicDescriber() {
            public int numPartitions(Uuid topic) {
                return metadata.get(names.get(topic)).size();
            }

            public Set<String> racksForPartition(Uuid topic, int partition) {
                return Set.of();
            }
        };
        var result = timed(() -> new UniformAssignor().assign(spec, describer));
        var owners = new Integer[current.length];
        for (int index = 0; index < held.length; index++) {
            String id = request.get("members").get(index).get("id").asText();
            for (var topic : result.members().get(id).partitions().entrySet()) {
                for (int partition : topic.getValue()) give(owners, names.get(topic.getKey()), partition, index);
            }
        }
        return owners;
    }
}
