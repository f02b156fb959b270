// Three pretend brokers with the same groups as crowd makes, for sizes that one machine's Kafka
// cannot hold. They answer only what a lag tool asks.
//
//	stub GROUPS
//
// It prints its address, and ends when its input closes.
package main

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const brokers, partitions, members = 3, 10, 3

var (
	groups int
	nodes  []kmsg.MetadataResponseBroker
	// The logs begin an hour before the stub does.
	epoch    = time.Now().Add(-time.Hour).UnixMilli()
	versions = map[kmsg.Key]int16{kmsg.ApiVersions: 3, kmsg.Metadata: 12, kmsg.ListGroups: 5,
		kmsg.DescribeGroups: 5, kmsg.OffsetFetch: 7, kmsg.ListOffsets: 7, kmsg.DescribeConfigs: 1}
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

func number(name string) int { return must(strconv.Atoi(name[len("app-"):])) }

// One topic in ten gets about 50 records a second on each partition, unevenly.
func end(group int, partition int32, at int64) int64 {
	if group%10 != 0 {
		return 20
	}
	elapsed := max(at-epoch, 0)
	return elapsed/20 + (elapsed/1000*7919+int64(partition))%5
}

func commit(group int, partition int32) int64 {
	now := time.Now().UnixMilli()
	offset := end(group, partition, now-(now+int64(group)*13)%5000)
	if group%10 == 5 {
		offset -= int64(1 + group%7)
	}
	return offset
}

func state(group int) string {
	if group%10 < 3 {
		return "Stable"
	}
	return "Empty"
}

func describe(name string) kmsg.DescribeGroupsResponseGroup {
	group := kmsg.DescribeGroupsResponseGroup{Group: name, State: state(number(name)), ProtocolType: "consumer"}
	for member := 0; group.State == "Stable" && member < members; member++ {
		group.Protocol = "roundrobin"
		held := kmsg.ConsumerMemberAssignmentTopic{Topic: name}
		for p := member; p < partitions; p += members {
			held.Partitions = append(held.Partitions, int32(p))
		}
		subscription := kmsg.ConsumerMemberMetadata{Version: 3, Topics: []string{name}, Generation: 1}
		assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{held}}
		group.Members = append(group.Members, kmsg.DescribeGroupsResponseGroupMember{
			MemberID: fmt.Sprintf("worker-%d-%036d", member, number(name)), ClientID: fmt.Sprint("worker-", member),
			ClientHost: "/127.0.0.1", ProtocolMetadata: subscription.AppendTo(nil), MemberAssignment: assignment.AppendTo(nil)})
	}
	return group
}

func answer(broker int, request kmsg.Request) kmsg.Response {
	response := request.ResponseKind()
	switch reply := response.(type) {
	case *kmsg.ApiVersionsResponse:
		for key, version := range versions {
			reply.ApiKeys = append(reply.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MaxVersion: version})
		}
	case *kmsg.MetadataResponse:
		reply.Brokers, reply.ControllerID, reply.ClusterID = nodes, 0, kmsg.StringPtr("stub")
		for _, asked := range request.(*kmsg.MetadataRequest).Topics {
			topic := kmsg.MetadataResponseTopic{Topic: asked.Topic}
			copy(topic.TopicID[:], *asked.Topic)
			for p := range int32(partitions) {
				replicas := []int32{p % brokers, (p + 1) % brokers, (p + 2) % brokers}
				topic.Partitions = append(topic.Partitions,
					kmsg.MetadataResponseTopicPartition{Partition: p, Leader: replicas[0], Replicas: replicas, ISR: replicas})
			}
			reply.Topics = append(reply.Topics, topic)
		}
	case *kmsg.ListGroupsResponse:
		for group := broker; group < groups; group += brokers {
			reply.Groups = append(reply.Groups, kmsg.ListGroupsResponseGroup{Group: fmt.Sprintf("app-%05d", group),
				ProtocolType: "consumer", GroupState: state(group), GroupType: "Classic"})
		}
	case *kmsg.DescribeGroupsResponse:
		for _, name := range request.(*kmsg.DescribeGroupsRequest).Groups {
			reply.Groups = append(reply.Groups, describe(name))
		}
	case *kmsg.OffsetFetchResponse:
		topic := kmsg.OffsetFetchResponseTopic{Topic: request.(*kmsg.OffsetFetchRequest).Group}
		for p := range int32(partitions) {
			topic.Partitions = append(topic.Partitions,
				kmsg.OffsetFetchResponseTopicPartition{Partition: p, Offset: commit(number(topic.Topic), p)})
		}
		reply.Topics = append(reply.Topics, topic)
	case *kmsg.ListOffsetsResponse:
		now := time.Now().UnixMilli()
		for _, asked := range request.(*kmsg.ListOffsetsRequest).Topics {
			topic := kmsg.ListOffsetsResponseTopic{Topic: asked.Topic}
			for _, p := range asked.Partitions {
				found := kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, Timestamp: -1}
				if p.Timestamp == -1 {
					found.Offset = end(number(asked.Topic), p.Partition, now)
				} else if p.Timestamp > epoch {
					found.Offset, found.Timestamp = end(number(asked.Topic), p.Partition, p.Timestamp), p.Timestamp
				} else if p.Timestamp >= 0 {
					found.Timestamp = epoch
				}
				topic.Partitions = append(topic.Partitions, found)
			}
			reply.Topics = append(reply.Topics, topic)
		}
	case *kmsg.DescribeConfigsResponse:
		for _, asked := range request.(*kmsg.DescribeConfigsRequest).Resources {
			reply.Resources = append(reply.Resources, kmsg.DescribeConfigsResponseResource{
				ResourceType: asked.ResourceType, ResourceName: asked.ResourceName,
				Configs: []kmsg.DescribeConfigsResponseResourceConfig{
					{Name: "cleanup.policy", Value: kmsg.StringPtr("delete")},
					{Name: "retention.ms", Value: kmsg.StringPtr("604800000")}}})
		}
	}
	return response
}

func serve(broker int, connection net.Conn) {
	defer connection.Close()
	for in := bufio.NewReader(connection); ; {
		var size uint32
		if binary.Read(in, binary.BigEndian, &size) != nil {
			return
		}
		frame := make([]byte, size)
		if _, err := io.ReadFull(in, frame); err != nil {
			return
		}
		request := kmsg.RequestForKey(int16(binary.BigEndian.Uint16(frame)))
		request.SetVersion(min(int16(binary.BigEndian.Uint16(frame[2:])), request.MaxVersion()))
		body := frame[10+binary.BigEndian.Uint16(frame[8:]):]
		out := append(make([]byte, 4), frame[4:8]...)
		if request.IsFlexible() {
			body = body[1:]
			if request.Key() != kmsg.ApiVersions.Int16() {
				out = append(out, 0)
			}
		}
		must(0, request.ReadFrom(body))
		out = answer(broker, request).AppendTo(out)
		binary.BigEndian.PutUint32(out, uint32(len(out)-4))
		connection.Write(out)
	}
}

func main() {
	groups = must(strconv.Atoi(os.Args[1]))
	for broker := range brokers {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		port := int32(listener.Addr().(*net.TCPAddr).Port)
		nodes = append(nodes, kmsg.MetadataResponseBroker{NodeID: int32(broker), Host: "127.0.0.1", Port: port})
		go func() {
			for {
				go serve(broker, must(listener.Accept()))
			}
		}()
	}
	fmt.Printf("127.0.0.1:%d\n", nodes[0].Port)
	io.Copy(io.Discard, os.Stdin)
}
