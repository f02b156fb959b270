#!/usr/bin/env bash
# A real Apache Kafka cluster on loopback, from Maven artifacts, with no Docker.
set -euo pipefail

usage() {
    cat <<'TEXT'
usage: cluster.sh COMMAND

  up [OPTIONS]       Start a cluster and print its bootstrap address as the last line
  hold [OPTIONS]     The same, then take it down when standard input closes
  down               Stop everything and remove the data
  kill ID            Crash one broker
  start ID           Start it again, with its ports and data
  pid ID             Print a broker's process id
  address [NAME]     Print the bootstrap address, or that of an added listener
  classpath [--version V]
                     Print the class path for Kafka's own tools
  java [--version V] [--full-jit] [--jvm OPTION]... CLASS|FILE.java [ARGS]
                     Run one of those tools, or a source file that uses Kafka's classes

Options of up and hold:
  --brokers N        Brokers, with ids from 1 (default 1)
  --version V        Kafka version (default 4.4.0)
  --property K=V     A server property, which overrides ours (repeatable)
  --listener NAME:PROTOCOL[:HOST]
                     Another listener on a free port, such as TLS:SSL:localhost (repeatable)
  --scram SPEC       A user, as SCRAM-SHA-256=[name=ops,password=secret] (repeatable)
  --jvm OPTION       An option for the JVM (repeatable)
  --full-jit         Optimise for speed rather than start-up, for benchmarks

WHYLAG_KAFKA_STATE names the folder of one cluster (default target/kafka), so that several can
run at once. WHYLAG_KAFKA_CACHE holds the downloads (default ~/.cache/whylag/kafka).
TEXT
}

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
state=${WHYLAG_KAFKA_STATE:-$root/target/kafka}
[[ $state == /* ]] || state=$PWD/$state
cache=${WHYLAG_KAFKA_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/whylag/kafka}
claims=$cache/ports
controller=1000
patience=240

version=4.4.0
brokers=1
properties=()
listeners=()
users=()
jvm=()
jit=(-XX:TieredStopAtLevel=1)

fail() {
    echo "cluster.sh: $*" >&2
    exit 1
}

# Leaves what follows the options in `rest`.
read_options() {
    while [[ ${1:-} == --* ]]; do
        if [[ $1 == --full-jit ]]; then
            jit=()
            shift
            continue
        fi
        [[ $# -ge 2 ]] || fail "$1 needs a value"
        case $1 in
        --brokers) brokers=$2 ;;
        --version) version=$2 ;;
        --property) properties+=("$2") ;;
        --listener) listeners+=("$2") ;;
        --scram) users+=(--add-scram "$2") ;;
        --jvm) jvm+=("$2") ;;
        *) fail "unknown option $1; see cluster.sh --help" ;;
        esac
        shift 2
    done
    [[ $brokers =~ ^[1-9]$ ]] || fail "--brokers takes a number from 1 to 9, not '$brokers'"
    [[ $version =~ ^[0-9]+\.[0-9]+\.[0-9]+$ ]] || fail "--version looks like 4.4.0, not '$version'"
    rest=("$@")
}

require_java() {
    command -v java >/dev/null || fail "Java 17 or newer is needed, and there is no 'java' on the PATH"
    local major
    major=$(java -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p')
    [[ ${major:-0} -ge 17 ]] || fail "Java 17 or newer is needed, and 'java' is version ${major:-unknown}"
}

# Makes a finished folder appear under its name in one step. The first of several racers wins.
publish() {
    ln -sn "$(basename "$1")" "$2" 2>/dev/null || rm -rf "$1"
}

fetch() {
    [[ -d $cache/$version ]] && return
    require_java
    command -v mvn >/dev/null || fail "Maven is needed to fetch Kafka, and there is no 'mvn' on the PATH"
    echo "Fetching Kafka $version into $cache" >&2
    mkdir -p "$cache"
    local work
    work=$(mktemp -d "$cache/$version.XXXXXX")
    dependency() {
        echo "<dependency><groupId>$1</groupId><artifactId>$2</artifactId><version>$3</version></dependency>"
    }
    cat >"$work/pom.xml" <<POM
<project><modelVersion>4.0.0</modelVersion>
<groupId>whylag</groupId><artifactId>kafka</artifactId><version>0</version><dependencies>
$(dependency org.apache.kafka kafka_2.13 "$version")
$(dependency org.apache.kafka kafka-tools "$version")
$(dependency org.slf4j slf4j-simple 1.7.36)
</dependencies></project>
POM
    # Maven does not lock its repository, so a fetch that ran beside another may need a second go.
    local attempt
    for attempt in 1 2 3; do
        if MAVEN_OPTS="-XX:TieredStopAtLevel=1 ${MAVEN_OPTS:-}" mvn -B -q -f "$work/pom.xml" \
            org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies \
            -DincludeScope=runtime -DexcludeArtifactIds=slf4j-reload4j \
            -DoutputDirectory="$work/libs" >"$work/maven.log" 2>&1; then
            publish "$work" "$cache/$version"
            return
        fi
        sleep "$attempt"
    done
    head -n 5 "$work/maven.log" >&2
    rm -rf "$work"
    fail "Maven could not fetch Kafka $version"
}

# Sets `java_command` to a JVM that is small and starts quickly.
prepare_java() {
    fetch
    classpath="$cache/$version/libs/*"
    java_command=(java -Xms32m -Xmx512m -Xss512k -XX:+UseSerialGC -XX:-UsePerfData
        -Djava.net.preferIPv4Stack=true
        -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -Dorg.slf4j.simpleLogger.showDateTime=true
        ${jit[@]+"${jit[@]}"} ${jvm[@]+"${jvm[@]}"})
}

run_java() {
    [[ $# -ge 1 ]] || fail "java needs a class or a source file"
    prepare_java
    local main=$1 classes work
    shift
    if [[ $main == *.java ]]; then
        [[ -f $main ]] || fail "there is no file $main"
        classes=$cache/$version/$(basename "$main" .java)-$(cksum <"$main" | tr ' ' -)
        if [[ ! -d $classes ]]; then
            command -v javac >/dev/null || fail "a JDK is needed, and there is no 'javac' on the PATH"
            work=$(mktemp -d "$classes.XXXXXX")
            javac -J-XX:TieredStopAtLevel=1 -proc:none -nowarn --release 17 -cp "$classpath" -d "$work" "$main" >&2 ||
                { rm -rf "$work" && fail "$main does not compile"; }
            publish "$work" "$classes"
        fi
        classpath=$classes:$classpath
        main=$(basename "$main" .java)
    fi
    exec "${java_command[@]}" -cp "$classpath" "$main" "$@"
}

# Prints a port below the ephemeral range. The claim keeps it ours while its broker is down.
claim_port() {
    local port
    while :; do
        port=$((20000 + RANDOM % 12000))
        grep -qs "$(printf ':%04X ' "$port")" /proc/net/tcp /proc/net/tcp6 && continue
        ln -sn "$state" "$claims/$port" 2>/dev/null && break
    done
    echo "$port" | tee -a "$state/ports"
}

configure() {
    local id=$1 roles=$2 copies=$((brokers < 3 ? brokers : 3))
    local bound="" advertised="" protocols=CONTROLLER:PLAINTEXT listener name protocol host port
    for listener in PLAINTEXT:PLAINTEXT ${listeners[@]+"${listeners[@]}"}; do
        IFS=: read -r name protocol host <<<"$listener"
        protocols+=,$name:$protocol
        [[ $roles == broker* ]] || continue
        port=$(claim_port)
        bound+=,$name://127.0.0.1:$port
        advertised+=,$name://${host:-127.0.0.1}:$port
        echo "${host:-127.0.0.1}:$port" >>"$state/address.$name"
    done
    [[ $roles == *controller ]] && bound+=,CONTROLLER://${voter#*@}
    mkdir -p "$state/$id"
    cat >"$state/$id/server.properties" <<PROPERTIES
node.id=$id
process.roles=$roles
controller.quorum.voters=$voter
controller.listener.names=CONTROLLER
listeners=${bound#,}
${advertised:+advertised.listeners=${advertised#,}}
listener.security.protocol.map=$protocols
inter.broker.listener.name=PLAINTEXT
log.dirs=$state/$id/data
offsets.topic.num.partitions=$((brokers == 1 ? 2 : 2 * brokers))
offsets.topic.replication.factor=$copies
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=$copies
transaction.state.log.min.isr=1
share.coordinator.state.topic.num.partitions=1
share.coordinator.state.topic.replication.factor=$copies
share.coordinator.state.topic.min.isr=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
group.consumer.heartbeat.interval.ms=1000
group.consumer.min.heartbeat.interval.ms=500
group.consumer.min.session.timeout.ms=2000
log.retention.check.interval.ms=2000
log.initial.task.delay.ms=2000
log.index.size.max.bytes=65536
log.cleaner.dedupe.buffer.size=4194304
num.network.threads=2
num.io.threads=4
background.threads=2
PROPERTIES
    printf '%s\n' ${properties[@]+"${properties[@]}"} >>"$state/$id/server.properties"
}

# Prints the node's process id, and fails if that process is gone or is by now another program.
pid_of() {
    local pid
    pid=$(cat "$state/$1/pid" 2>/dev/null) || return 1
    if [[ -d /proc/self ]]; then
        grep -qsaF "$state/$1/server.properties" "/proc/$pid/cmdline" || return 1
    else
        ps -ww -o args= -p "$pid" | grep -qF "$state/$1/server.properties" || return 1
    fi
    echo "$pid"
}

launch() {
    local words=() word
    while IFS= read -r word; do words+=("$word"); done <"$state/command"
    : >"$state/$1/log"
    nohup "${words[@]}" kafka.Kafka "$state/$1/server.properties" </dev/null >>"$state/$1/log" 2>&1 &
    echo $! >"$state/$1/pid"
    disown
}

await_start() {
    local deadline=$((SECONDS + patience))
    until grep -q 'Kafka Server started' "$state/$1/log"; do
        if ! kill -0 "$(<"$state/$1/pid")" 2>/dev/null || ((SECONDS > deadline)); then
            tail -n 40 "$state/$1/log" >&2
            fail "node $1 did not start; the end of its log is above"
        fi
        sleep 0.2
    done
}

crash() {
    local pid
    pid=$(pid_of "$1") || return 0
    kill -KILL "$pid" 2>/dev/null || true
    while pid_of "$1" >/dev/null; do sleep 0.05; done
    # A dying JVM loses its command line before its threads let go of the ports and locks.
    while [[ $(ls "/proc/$pid/task" 2>/dev/null | wc -l) -gt 1 ]]; do sleep 0.05; done
}

down() {
    # Without this file the folder is not a cluster's, and is not ours to remove.
    [[ -f $state/nodes ]] || return 0
    local item
    for item in $(<"$state/nodes"); do crash "$item"; done
    for item in $(<"$state/ports"); do rm -f "$claims/$item"; done
    rm -rf "$state"
}

up() {
    read_options "$@"
    [[ ${#rest[@]} -eq 0 ]] || fail "unexpected '${rest[0]}'; see cluster.sh --help"
    require_java
    prepare_java
    local id nodes formatting=()
    for id in $(cat "$state/nodes" 2>/dev/null); do
        pid_of "$id" >/dev/null && fail "a cluster is already up in $state; run 'down' first"
    done
    down
    [[ -z $(ls -A "$state" 2>/dev/null) ]] || fail "$state holds other files; choose an empty folder"
    mkdir -p "$state" "$claims"
    # Several brokers get a controller of their own, so that any of them can be killed.
    nodes=$(seq 1 "$brokers")
    ((brokers == 1)) || nodes="$controller $nodes"
    : >"$state/ports"
    echo "$nodes" >"$state/nodes"
    echo "$version" >"$state/version"
    trap down EXIT
    voter=$((brokers == 1 ? 1 : controller))@127.0.0.1:$(claim_port)
    printf '%s\n' "${java_command[@]}" -Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info \
        -cp "$classpath" >"$state/command"
    for id in $nodes; do
        case $brokers:$id in
        1:*) configure "$id" broker,controller ;;
        *:"$controller") configure "$id" controller ;;
        *) configure "$id" broker ;;
        esac
    done
    local cluster_id
    cluster_id=$(printf 'whylag%05d%05d' "$RANDOM" "$RANDOM" | base64 | tr -d = | tr +/ -_)
    for id in $nodes; do
        "${java_command[@]}" -cp "$classpath" kafka.tools.StorageTool format -t "$cluster_id" \
            -c "$state/$id/server.properties" ${users[@]+"${users[@]}"} >>"$state/format.log" 2>&1 &
        formatting+=($!)
    done
    for id in "${formatting[@]}"; do
        wait "$id" || fail "Kafka refused the configuration: $(head -n 20 "$state/format.log")"
    done
    for id in $nodes; do launch "$id"; done
    for id in $nodes; do await_start "$id"; done
    address PLAINTEXT
}

address() {
    [[ -f $state/address.$1 ]] || fail "no cluster with a $1 listener is up in $state"
    paste -sd, "$state/address.$1"
}

require_broker() {
    [[ -n $1 && -f $state/$1/server.properties ]] || fail "there is no broker '$1' in $state"
}

command=${1:---help}
shift || true
case $command in
up)
    up "$@"
    trap - EXIT
    ;;
hold)
    up "$@"
    cat >/dev/null
    ;;
down) down ;;
kill)
    require_broker "${1:-}"
    crash "$1"
    ;;
start)
    require_broker "${1:-}"
    pid_of "$1" >/dev/null || launch "$1"
    await_start "$1"
    ;;
pid)
    require_broker "${1:-}"
    pid_of "$1" || fail "broker $1 is not running"
    ;;
address) address "${1:-PLAINTEXT}" ;;
classpath | java)
    [[ -f $state/version ]] && version=$(<"$state/version")
    read_options "$@"
    [[ $command == java ]] && run_java ${rest[@]+"${rest[@]}"}
    prepare_java
    echo "$classpath"
    ;;
-h | --help | help) usage ;;
*) fail "unknown command '$command'; see cluster.sh --help" ;;
esac
