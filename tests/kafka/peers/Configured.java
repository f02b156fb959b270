import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.ConcurrentSkipListMap;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * Plain Java consumers with exactly the properties given. Each line of input is JSON with a name to
 * stop or to start, or neither, and is answered with the failures so far.
 */
public class Configured {
    static final Map<String, String> FAILURES = new ConcurrentSkipListMap<>();

    public static void main(String[] args) throws Exception {
        var json = new ObjectMapper();
        var members = new HashMap<String, Member>();
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            JsonNode request = json.readTree(line);
            if (request.has("stop")) {
                Member member = members.remove(request.get("stop").asText());
                member.running = false;
                member.join();
            } else if (request.has("start")) {
                var member = new Member(request);
                members.put(request.get("start").asText(), member);
                member.start();
            }
            System.out.println(json.writeValueAsString(FAILURES));
        }
        Runtime.getRuntime().halt(0);
    }

    static class Member extends Thread {
        final JsonNode request;
        volatile boolean running = true;

        Member(JsonNode request) {
            this.request = request;
        }

        @Override
        public void run() {
            try {
                consume();
            } catch (Throwable error) {
                FAILURES.put(request.get("start").asText(), error + " " + error.getCause());
            }
        }

        void consume() {
            var config = new HashMap<String, Object>();
            request.get("properties").properties().forEach(p -> config.put(p.getKey(), p.getValue().asText()));
            for (String key : config.keySet()) {
                // The client itself only logs a key that it does not know.
                if (!ConsumerConfig.configNames().contains(key)) throw new IllegalArgumentException("unknown " + key);
            }
            var topics = new ArrayList<String>();
            request.get("topics").forEach(topic -> topics.add(topic.asText()));
            try (var consumer = new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
                consumer.subscribe(topics);
                while (running) consumer.poll(Duration.ofMillis(200));
            }
        }
    }
}
