import com.sun.tools.attach.VirtualMachine;
import java.util.Scanner;
import java.util.Set;
import javax.management.ObjectName;
import javax.management.remote.JMXConnectorFactory;
import javax.management.remote.JMXServiceURL;

/** For each line of input, prints how many requests that only read the broker with this pid has had. */
public class RequestCount {
    static final Set<String> READS = Set.of("ApiVersions", "Metadata", "DescribeCluster", "DescribeTopicPartitions",
            "FindCoordinator", "ListGroups", "DescribeGroups", "ConsumerGroupDescribe", "OffsetFetch", "ListOffsets",
            "DescribeConfigs", "GetTelemetrySubscriptions");

    public static void main(String[] args) throws Exception {
        var url = new JMXServiceURL(VirtualMachine.attach(args[0]).startLocalManagementAgent());
        var broker = JMXConnectorFactory.connect(url).getMBeanServerConnection();
        var meters = new ObjectName("kafka.network:type=RequestMetrics,name=RequestsPerSec,*");
        for (var input = new Scanner(System.in); input.hasNextLine(); input.nextLine()) {
            long count = 0;
            for (var meter : broker.queryNames(meters, null)) {
                if (READS.contains(meter.getKeyProperty("request"))) {
                    count += (Long) broker.getAttribute(meter, "Count");
                }
            }
            System.out.println(count);
        }
    }
}
