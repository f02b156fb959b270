// Fills a real cluster with groups, each on its own topic of ten partitions.
//
//	crowd BOOTSTRAP GROUPS
//
// Three groups in ten have three members, which join through the real protocol and need no process
// each. One group in five lags, half of them with members. It ends its report with "ready", then obeys:
//
//	stir    one group in ten gets records and commits them, every two seconds
//	churn   as well, each round a group rebalances, and a topic and group replace an old pair
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

const partitions, members = 10, 3

var (
	ctx = context.Background()
	// A join holds up its connection, so each member of a group needs its own.
	clients [members]*kgo.Client
	admin   *kadm.Client
)

type group struct {
	name       string
	members    []string
	generation int32
	end, lag   int64
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func create(groups []*group) {
	var names []string
	for _, g := range groups {
		names = append(names, g.name)
	}
	check(must(admin.CreateTopics(ctx, partitions, 1, nil, names...)).Error())
}

func produce(groups []*group, each int64) {
	var records []*kgo.Record
	for _, g := range groups {
		for i := range partitions * each {
			records = append(records, &kgo.Record{Topic: g.name, Partition: int32(i % partitions)})
		}
		g.end += each
	}
	check(clients[0].ProduceSync(ctx, records...).FirstErr())
}

func (g *group) commit() {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = g.name
	if g.members != nil {
		request.MemberID, request.Generation = g.members[0], g.generation
	}
	topic := kmsg.OffsetCommitRequestTopic{Topic: g.name}
	for p := range int32(partitions) {
		topic.Partitions = append(topic.Partitions,
			kmsg.OffsetCommitRequestTopicPartition{Partition: p, Offset: g.end - g.lag, LeaderEpoch: -1})
	}
	request.Topics = append(request.Topics, topic)
	check(kerr.ErrorForCode(must(request.RequestWith(ctx, clients[0])).Topics[0].Partitions[0].ErrorCode))
}

func (g *group) join() {
	join := func(member int, id string) *kmsg.JoinGroupResponse {
		subscription := kmsg.ConsumerMemberMetadata{Version: 3, Topics: []string{g.name}, Generation: g.generation}
		request := kmsg.NewPtrJoinGroupRequest()
		request.Group, request.MemberID, request.ProtocolType = g.name, id, "consumer"
		request.SessionTimeoutMillis, request.RebalanceTimeoutMillis = 86_400_000, 60_000
		request.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "roundrobin", Metadata: subscription.AppendTo(nil)}}
		return must(request.RequestWith(ctx, clients[member]))
	}
	// After its first generation, a group waits for every member that has been given an id.
	g.members = []string{join(0, "").MemberID}
	g.generation = join(0, g.members[0]).Generation
	for member := 1; member < members; member++ {
		g.members = append(g.members, join(member, "").MemberID)
	}
	var joined [members]*kmsg.JoinGroupResponse
	everyMember(func(member int) { joined[member] = join(member, g.members[member]) })
	g.generation = joined[0].Generation
	everyMember(func(member int) {
		request := kmsg.NewPtrSyncGroupRequest()
		request.Group, request.MemberID, request.Generation = g.name, g.members[member], g.generation
		request.ProtocolType, request.Protocol = joined[member].ProtocolType, joined[member].Protocol
		for i, other := range joined[member].Members {
			held := kmsg.ConsumerMemberAssignmentTopic{Topic: g.name}
			for p := i; p < partitions; p += members {
				held.Partitions = append(held.Partitions, int32(p))
			}
			assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{held}}
			request.GroupAssignment = append(request.GroupAssignment,
				kmsg.SyncGroupRequestGroupAssignment{MemberID: other.MemberID, MemberAssignment: assignment.AppendTo(nil)})
		}
		check(kerr.ErrorForCode(must(request.RequestWith(ctx, clients[member])).ErrorCode))
	})
}

func (g *group) leave() {
	request := kmsg.LeaveGroupRequest{Group: g.name}
	for _, id := range g.members {
		request.Members = append(request.Members, kmsg.LeaveGroupRequestMember{MemberID: id})
	}
	must(request.RequestWith(ctx, clients[0]))
	g.members, g.generation = nil, -1
}

func everyMember(do func(int)) {
	var all sync.WaitGroup
	for member := range members {
		all.Go(func() { do(member) })
	}
	all.Wait()
}

func stir(active []*group, churning *atomic.Bool) {
	var passing []*group
	for round := 0; ; round++ {
		next := time.After(2 * time.Second)
		produce(active, 2)
		for _, g := range active {
			g.commit()
		}
		if churning.Load() {
			active[round%len(active)].leave()
			active[round%len(active)].join()
			born := []*group{{name: fmt.Sprint("passing-", round), generation: -1, lag: 1}}
			create(born)
			produce(born, 2)
			born[0].join()
			born[0].commit()
			if passing = append(passing, born...); len(passing) > 10 {
				passing[0].leave()
				must(admin.DeleteGroups(ctx, passing[0].name))
				clients[0].PurgeTopicsFromClient(passing[0].name)
				must(admin.DeleteTopics(ctx, passing[0].name))
				passing = passing[1:]
			}
		}
		<-next
	}
}

func main() {
	// Later versions name topics by id.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), 9)
	for member := range clients {
		clients[member] = must(kgo.NewClient(kgo.SeedBrokers(strings.Split(os.Args[1], ",")...), kgo.ClientID(fmt.Sprint("worker-", member)),
			kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DisableIdempotentWrite(), kgo.MaxVersions(versions),
			kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(-1), kgo.RetryTimeout(2*time.Minute)))
	}
	admin = kadm.NewClient(clients[0])
	var groups, active []*group
	for i := range must(strconv.Atoi(os.Args[2])) {
		groups = append(groups, &group{name: fmt.Sprintf("app-%05d", i), generation: -1})
	}
	for batch := range slices.Chunk(groups, 50) {
		create(batch)
		produce(batch, 20)
		fmt.Println("made", batch[0].name)
	}
	for i, g := range groups {
		if i%10 < 3 {
			g.join()
		}
		if i%10 == 0 {
			active = append(active, g)
		}
		if i%5 == 0 {
			g.lag = int64(1 + i%7)
		}
		g.commit()
	}
	fmt.Println("ready")
	var churning atomic.Bool
	start := sync.OnceFunc(func() { go stir(active, &churning) })
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); start() {
		churning.Store(orders.Text() == "churn")
	}
}
