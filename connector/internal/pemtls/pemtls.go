// Package pemtls makes a TLS configuration from the ssl.* properties of Kafka's clients, with stores in PEM.
package pemtls

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
)

// Stores are the certificates that a client trusts, and its own. No message may quote them.
type Stores struct{ trusted, clientKeyPair source }

// source is PEM text, or the file that has it.
type source struct{ text, path string }

func (s source) read() ([]byte, error) {
	if s.path == "" {
		return []byte(s.text), nil
	}
	return os.ReadFile(s.path)
}

// ReadStores takes a function that gives a property's value, or nothing.
func ReadStores(property func(key string) string) Stores {
	return Stores{
		trusted: source{property("ssl.truststore.certificates"), property("ssl.truststore.location")},
		clientKeyPair: source{
			strings.TrimSpace(property("ssl.keystore.key") + "\n" + property("ssl.keystore.certificate.chain")),
			property("ssl.keystore.location"),
		},
	}
}

// Config reads the stores. Without a trust store, the system's certificates are trusted.
func (s Stores) Config() (*tls.Config, error) {
	const convert = "a JKS or PKCS12 store must be exported as PEM first"
	trusted, trustedErr := s.trusted.read()
	keyPair, keyPairErr := s.clientKeyPair.read()
	if err := errors.Join(trustedErr, keyPairErr); err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.trusted != (source{}) {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(trusted) {
			return nil, errors.New("the trust store holds no PEM certificate; " + convert)
		}
	}
	if s.clientKeyPair != (source{}) {
		certificate, err := tls.X509KeyPair(keyPair, keyPair)
		if err != nil {
			return nil, fmt.Errorf("the key store must hold a certificate and its unencrypted key (%s): %w",
				convert, err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}
