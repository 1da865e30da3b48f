package kafka

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/streamsql/streamsql/connector/internal/pemtls"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/lazy"
)

const protocolKey = propertyPrefix + "security.protocol"

// security is how connections are encrypted and authenticated. No message may quote its values.
type security struct {
	useTLS    bool
	stores    pemtls.Stores
	mechanism sasl.Mechanism // nil for none
}

func readSecurity(options *connector.Options) security {
	property := func(key string) string { return options.String(propertyPrefix+key, "") }
	protocol := options.Choice(protocolKey, "PLAINTEXT", "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	s := security{useTLS: strings.HasSuffix(protocol, "SSL"), stores: pemtls.ReadStores(property)}
	if strings.HasPrefix(protocol, "SASL") {
		s.mechanism = readMechanism(options)
	}
	return s
}

func readMechanism(options *connector.Options) sasl.Mechanism {
	const jaasKey = propertyPrefix + "sasl.jaas.config"
	jaas := options.String(jaasKey, "")
	user, password := jaasValue(jaas, "username"), jaasValue(jaas, "password")
	if user == "" || password == "" {
		options.Fail(protocolKey, `SASL needs '%s' with username="..." and password="..."`, jaasKey)
	}
	switch options.Choice(propertyPrefix+"sasl.mechanism", "PLAIN", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512") {
	case "SCRAM-SHA-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism()
	default:
		return plain.Auth{User: user, Pass: password}.AsMechanism()
	}
}

var (
	jaasOption = lazy.Regexp(`(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))`)
	jaasEscape = lazy.Regexp(`\\(.)`)
)

func jaasValue(config, name string) string {
	for _, match := range jaasOption().FindAllStringSubmatch(config, -1) {
		if match[1] == name {
			return jaasEscape().ReplaceAllString(match[2]+match[3], "$1") + match[4]
		}
	}
	return ""
}

func (s security) clientOptions() (options []kgo.Opt, err error) {
	if s.mechanism != nil {
		options = append(options, kgo.SASL(s.mechanism))
	}
	if !s.useTLS {
		return options, nil
	}
	config, err := s.stores.Config()
	return append(options, kgo.DialTLSConfig(config)), err
}
