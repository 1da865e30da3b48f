package kafka

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/lazy"
)

const protocolKey = propertyPrefix + "security.protocol"

// security is how connections are encrypted and authenticated. No message may quote its values.
type security struct {
	useTLS                 bool
	trusted, clientKeyPair pemSource
	mechanism              sasl.Mechanism // nil for none
}

// pemSource is PEM text, or the file that has it.
type pemSource struct{ text, path string }

func (p pemSource) read() ([]byte, error) {
	if p.path == "" {
		return []byte(p.text), nil
	}
	return os.ReadFile(p.path)
}

func readSecurity(options *connector.Options) security {
	property := func(key string) string { return options.String(propertyPrefix+key, "") }
	protocol := options.Choice(protocolKey, "PLAINTEXT", "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	s := security{
		useTLS:  strings.HasSuffix(protocol, "SSL"),
		trusted: pemSource{property("ssl.truststore.certificates"), property("ssl.truststore.location")},
		clientKeyPair: pemSource{
			strings.TrimSpace(property("ssl.keystore.key") + "\n" + property("ssl.keystore.certificate.chain")),
			property("ssl.keystore.location"),
		},
	}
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
	config, err := s.tlsConfig()
	return append(options, kgo.DialTLSConfig(config)), err
}

func (s security) tlsConfig() (*tls.Config, error) {
	const convert = "a JKS or PKCS12 store must be exported as PEM first"
	trusted, trustedErr := s.trusted.read()
	keyPair, keyPairErr := s.clientKeyPair.read()
	if err := errors.Join(trustedErr, keyPairErr); err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.trusted != (pemSource{}) {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(trusted) {
			return nil, errors.New("the trust store holds no PEM certificate; " + convert)
		}
	}
	if s.clientKeyPair != (pemSource{}) {
		certificate, err := tls.X509KeyPair(keyPair, keyPair)
		if err != nil {
			return nil, fmt.Errorf("the key store must hold a certificate and its unencrypted key (%s): %w",
				convert, err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}
