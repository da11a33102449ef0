// Package xwing is public-key encryption as every format here uses it: HPKE
// with X-Wing, HKDF-SHA256 and AES-256-GCM.
package xwing

import "crypto/hpke"

// Overhead is how many bytes [Seal] adds: the encapsulation and a tag.
const Overhead = 1120 + 16

// Key returns the key whose seed a signing key derives in a domain.
func Key(derive func(domain string) ([32]byte, error), domain string) (hpke.PrivateKey, error) {
	seed, err := derive(domain)
	if err != nil {
		return nil, err
	}
	return hpke.MLKEM768X25519().NewPrivateKey(seed[:])
}

// Seal encrypts to an encoded public key.
func Seal(recipient, info, plaintext []byte) ([]byte, error) {
	public, err := hpke.MLKEM768X25519().NewPublicKey(recipient)
	if err != nil {
		return nil, err
	}
	return hpke.Seal(public, hpke.HKDFSHA256(), hpke.AES256GCM(), info, plaintext)
}

// Open returns what [Seal] was given.
func Open(key hpke.PrivateKey, info, sealed []byte) ([]byte, error) {
	return hpke.Open(key, hpke.HKDFSHA256(), hpke.AES256GCM(), info, sealed)
}
