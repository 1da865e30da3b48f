package kafka

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
)

const propertyPrefix = "properties."

// checkProperties refuses a property that is a misspelling of a known one. It returns the other
// unknown ones, which a script for Flink may hold for a plug-in of Java's client.
func checkProperties(options *connector.Options) (foreign []string) {
	for _, option := range options.WithPrefix(propertyPrefix) {
		name := strings.ToLower(option.Key)[len(propertyPrefix):]
		if slices.Contains(knownProperties, name) {
			continue
		}
		if nearest, ok := diag.Nearest(name, knownProperties); ok {
			options.Fail(option.Key, "unknown option '%s'", option.Key).
				WithHint("did you mean '%s%s'?", propertyPrefix, nearest)
		}
		foreign = append(foreign, option.Key)
	}
	return foreign
}

func (c cluster) warnOfForeignProperties(host connector.Host, table string) {
	for _, key := range c.foreign {
		host.Warn(table+" "+key, fmt.Sprintf("'%s' of %s is not a property of Kafka, and has no effect", key, table))
	}
}

// readMillis reads a property that is a number of milliseconds.
func readMillis(options *connector.Options, name string, fallback time.Duration) time.Duration {
	const longest = 1<<31 - 1 // the protocol's times have 32 bits
	millis := options.Int(propertyPrefix+name, fallback.Milliseconds(), 1)
	return time.Duration(min(millis, longest)) * time.Millisecond
}

// knownProperties are those of Kafka 4.1's producer, consumer and admin client and, in the last lines,
// those that Flink's connector adds or that earlier clients had. Most only tune Java's client.
var knownProperties = strings.Fields(`
	acks allow.auto.create.topics auto.commit.interval.ms auto.offset.reset batch.size bootstrap.controllers
	bootstrap.servers buffer.memory check.crcs client.dns.lookup client.id client.rack compression.gzip.level
	compression.lz4.level compression.type compression.zstd.level connections.max.idle.ms default.api.timeout.ms
	delivery.timeout.ms enable.auto.commit enable.idempotence enable.metrics.push exclude.internal.topics
	fetch.max.bytes fetch.max.wait.ms fetch.min.bytes group.id group.instance.id group.protocol group.remote.assignor
	heartbeat.interval.ms interceptor.classes isolation.level key.deserializer key.serializer linger.ms max.block.ms
	max.in.flight.requests.per.connection max.partition.fetch.bytes max.poll.interval.ms max.poll.records
	max.request.size metadata.max.age.ms metadata.max.idle.ms metadata.recovery.rebootstrap.trigger.ms
	metadata.recovery.strategy metric.reporters metrics.num.samples metrics.recording.level metrics.sample.window.ms
	partition.assignment.strategy partitioner.adaptive.partitioning.enable partitioner.availability.timeout.ms
	partitioner.class partitioner.ignore.keys receive.buffer.bytes reconnect.backoff.max.ms reconnect.backoff.ms
	request.timeout.ms retries retry.backoff.max.ms retry.backoff.ms sasl.client.callback.handler.class
	sasl.jaas.config sasl.kerberos.kinit.cmd sasl.kerberos.min.time.before.relogin sasl.kerberos.service.name
	sasl.kerberos.ticket.renew.jitter sasl.kerberos.ticket.renew.window.factor sasl.login.callback.handler.class
	sasl.login.class sasl.login.connect.timeout.ms sasl.login.read.timeout.ms sasl.login.refresh.buffer.seconds
	sasl.login.refresh.min.period.seconds sasl.login.refresh.window.factor sasl.login.refresh.window.jitter
	sasl.login.retry.backoff.max.ms sasl.login.retry.backoff.ms sasl.mechanism sasl.oauthbearer.assertion.algorithm
	sasl.oauthbearer.assertion.claim.aud sasl.oauthbearer.assertion.claim.exp.seconds
	sasl.oauthbearer.assertion.claim.iss sasl.oauthbearer.assertion.claim.jti.include
	sasl.oauthbearer.assertion.claim.nbf.seconds sasl.oauthbearer.assertion.claim.sub sasl.oauthbearer.assertion.file
	sasl.oauthbearer.assertion.private.key.file sasl.oauthbearer.assertion.private.key.passphrase
	sasl.oauthbearer.assertion.template.file sasl.oauthbearer.client.credentials.client.id
	sasl.oauthbearer.client.credentials.client.secret sasl.oauthbearer.clock.skew.seconds
	sasl.oauthbearer.expected.audience sasl.oauthbearer.expected.issuer sasl.oauthbearer.header.urlencode
	sasl.oauthbearer.jwks.endpoint.refresh.ms sasl.oauthbearer.jwks.endpoint.retry.backoff.max.ms
	sasl.oauthbearer.jwks.endpoint.retry.backoff.ms sasl.oauthbearer.jwks.endpoint.url
	sasl.oauthbearer.jwt.retriever.class sasl.oauthbearer.jwt.validator.class sasl.oauthbearer.scope
	sasl.oauthbearer.scope.claim.name sasl.oauthbearer.sub.claim.name sasl.oauthbearer.token.endpoint.url
	security.protocol security.providers send.buffer.bytes session.timeout.ms share.acknowledgement.mode
	socket.connection.setup.timeout.max.ms socket.connection.setup.timeout.ms ssl.cipher.suites ssl.enabled.protocols
	ssl.endpoint.identification.algorithm ssl.engine.factory.class ssl.key.password ssl.keymanager.algorithm
	ssl.keystore.certificate.chain ssl.keystore.key ssl.keystore.location ssl.keystore.password ssl.keystore.type
	ssl.protocol ssl.provider ssl.secure.random.implementation ssl.trustmanager.algorithm ssl.truststore.certificates
	ssl.truststore.location ssl.truststore.password ssl.truststore.type transaction.timeout.ms
	transaction.two.phase.commit.enable transactional.id value.deserializer value.serializer
	client.id.prefix commit.offsets.on.checkpoint partition.discovery.interval.ms register.consumer.metrics
	flink.partition-discovery.interval-millis flink.disable-metrics auto.include.jmx.reporter zookeeper.connect`)
