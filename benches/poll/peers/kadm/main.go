// franz-go's lag call, as rpk uses it.
//
//	kadm BOOTSTRAP            prints "group topic partition lag" once
//	kadm BOOTSTRAP INTERVAL   polls at that interval, and prints each poll's microseconds
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	admin := kadm.NewClient(must(kgo.NewClient(kgo.SeedBrokers(os.Args[1]))))
	if len(os.Args) > 2 {
		for ticks := time.Tick(must(time.ParseDuration(os.Args[2]))); ; <-ticks {
			start := time.Now()
			must(admin.Lag(context.Background()))
			fmt.Println(time.Since(start).Microseconds())
		}
	}
	out := bufio.NewWriter(os.Stdout)
	defer out.Flush()
	for _, group := range must(admin.Lag(context.Background())) {
		for _, one := range group.Lag.Sorted() {
			fmt.Fprintln(out, group.Group, one.Topic, one.Partition, one.Lag)
		}
	}
}
